"""Export detectors that end in non-maximum suppression, with random weights.

python -m tools.scoreboard.detectors FOLDER      # needs torch, torchvision and ultralytics
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torchvision.models import detection

SIDE = 128


def yolo(name: str, dynamic: bool = False) -> Callable[[Path], None]:
    def export(path: Path) -> None:
        from ultralytics import YOLO

        options = {"nms": True, "conf": 1e-6, "dynamic": dynamic, "batch": 1 + dynamic, "simplify": False}
        Path(YOLO(f"{name}.yaml").export(format="onnx", imgsz=SIDE, opset=17, **options)).replace(path)

    return export


def vision(name: str, dynamic: bool = False, **options: float) -> Callable[[Path], None]:
    def export(path: Path) -> None:
        sizes = {} if name.startswith("ssd") else {"min_size": SIDE, "max_size": 2 * SIDE}
        model = getattr(detection, name)(weights=None, weights_backbone=None, num_classes=4, **sizes, **options)
        images, axes = torch.rand(1, 3, SIDE, SIDE), {"images": {2: "height", 3: "width"}} if dynamic else None
        torch.onnx.export(
            model.eval(), (images,), path, input_names=["images"], dynamic_axes=axes, opset_version=17, dynamo=False
        )

    return export


FEW: dict[str, Any] = {"rpn_post_nms_top_n_test": 16, "box_detections_per_img": 4}
DETECTORS = {
    "tuning/yolov8n": yolo("yolov8n"),
    "tuning/yolov8n_dynamic": yolo("yolov8n", dynamic=True),
    "held-out/yolo11n_seg": yolo("yolo11n-seg"),
    "held-out/yolo11n_pose": yolo("yolo11n-pose"),
    "held-out/faster_rcnn_fpn_dynamic": vision("fasterrcnn_mobilenet_v3_large_fpn", dynamic=True, **FEW),
    "held-out/ssdlite": vision("ssdlite320_mobilenet_v3_large"),
    "held-out/retinanet": vision("retinanet_resnet50_fpn", score_thresh=0.005),
    "held-out/mask_rcnn": vision("maskrcnn_resnet50_fpn", **FEW),
}

if __name__ == "__main__":
    for name, write in DETECTORS.items():
        target = Path(sys.argv[1], f"{name}.onnx")
        target.parent.mkdir(parents=True, exist_ok=True)
        if not target.exists():
            torch.manual_seed(0)
            write(target)
