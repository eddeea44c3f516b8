"""--format html in Chromium. Every test also fails on a script's error, a dialog, or a request for another file."""

import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper
from playwright.sync_api import expect, sync_playwright

from tests.support import RTX, model
from tests.workflow.samples import FIRST, SOURCE, THOR, clean, pools, save, trace

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
HOSTILE = [
    "</script><script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "<!--<script> {{ 7 * 7 }} &amp; ${alert(1)}",
    "__proto__",
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or pytest.skip("needs chromium: run .ci/install-validators")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def show(browser, run):
    """Run the command, and open its page."""
    page = browser.new_page(offline=True, viewport={"width": 1280, "height": 1100})
    address, faults = Path("report.html").absolute().as_uri(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == address or faults.append(request.url))

    def open_page(*arguments, status):
        run(*arguments, "--report", "html=report.html", status=status)
        page.goto(address)
        return page

    yield open_page
    page.close()
    assert not faults


def box(page, name):
    """The box whose whole name this is."""
    return page.locator(".box").filter(has=page.locator("title").get_by_text(name, exact=True))


def tones(page):
    """The last class of each node that is drawn."""
    script = "boxes => boxes.map(box => [box.firstChild.textContent, [...box.classList].pop()])"
    return dict(page.locator(".box.node").evaluate_all(script))


def test_the_table_merges_alike_targets_and_puts_the_worst_first(show):
    save("a.onnx", clean())
    save("b.onnx", pools())
    save("c.onnx", b"")
    page = show("-t", f"{THOR},{RTX},sm_86@rtx-1.7", status=2)
    rows = [row.locator("th, td").all_inner_texts() for row in page.locator("#verdicts tr").all()]
    assert rows == [
        ["Model", THOR, f"{RTX}, sm_86@rtx-1.7"],
        ["c.onnx", "not checked", "not checked"],
        ["b.onnx", "fails", "clean"],
        ["a.onnx", "clean", "clean"],
    ]
    page.get_by_role("link", name="a.onnx").click()
    expect(box(page, "relu")).to_be_visible()


def test_modules_open_to_nodes_and_a_finding_leads_to_its_node(show):
    save("nets.py", SOURCE)
    proto = pools(*(f"/{module}/pool{n}" for module in ("stem", "head") for n in range(3)), traces=[trace()])
    for node in proto.graph.node[3:]:
        node.op_type = "Relu"
        del node.attribute[:]
    save("m.onnx", proto)
    page = show("-t", THOR, status=1)
    expect(page.locator(".source")).to_have_text(f"nets.py:3{FIRST}")
    expect(box(page, "stem")).to_contain_class("folded error")
    expect(box(page, "head")).not_to_contain_class("toned")
    expect(page.locator(".box.node")).to_have_count(0)

    box(page, "head").click()
    places = [each.bounding_box() for each in page.locator(".box.node").all()]
    assert len(places) == 3 and all(a["y"] + a["height"] < b["y"] for a, b in pairwise(places))
    page.get_by_role("button", name="/stem/pool0").click()
    expect(box(page, "/stem/pool0")).to_contain_class("chosen error")
    expect(page.locator(".details")).to_contain_text("t1: float32 [70000, 1, 1, 2]")
    expect(page.locator(".details a")).to_have_text("pool-batch-limit")
    page.get_by_role("button", name="Fold all").click()
    expect(page.locator(".box.node")).to_have_count(0)


def test_colours_follow_precision_fusion_and_engines(show):
    text = """g (float16[1,8,8,8] x) => (y) {
        [conv] a = Conv(x, w)  [relu] b = Relu(a)  [again] c = Conv(b, w)
        [erf] d = Erf(c)  [cast] e = Cast<to=1>(d)  [tanh] y = Tanh(e)
    }"""
    save("m.onnx", model(text, w=("float16", [8, 8, 3, 3])))
    page = show("-t", RTX, "--runtime", "onnxruntime", "--exclude-op", "Erf", status=0)
    menu = page.get_by_label("Colour by")
    menu.select_option("Precision")
    colours = tones(page)
    assert colours["conv"] == colours["erf"] != colours["tanh"]
    expect(page.locator(".legend .badge")).to_have_text(["float16", "float32"])
    menu.select_option(f"Fusion on {RTX}")
    colours = tones(page)
    assert colours["conv"] == colours["relu"] != colours["again"]
    menu.select_option(f"Engines on {RTX}")
    colours = tones(page)
    assert colours["conv"] == colours["again"] != colours["tanh"] and colours["erf"] == "warning"
    expect(page.locator(".legend .badge")).to_have_text(["falls back", "engine 1", "engine 2"])


def test_a_range_beyond_fp16_crosses_the_limit_in_the_plot(show):
    save("m.onnx", model("g (float[2] x) => (y) { [square] big = Mul(x, x) [root] y = Sqrt(big) }"))
    np.save("x.npy", np.float32([1, 1000]))
    page = show("-t", RTX, "--inputs", "x.npy", status=0)
    expect(page.locator(".ranges h3")).to_contain_text("1 of 3 tensors beyond")
    beyond, limit, within = (
        page.locator(f".plot {part}").first.evaluate("shape => shape.getBBox().y")
        for part in (".bars.error", ".limit", ".bars.blue")
    )
    assert beyond < limit < within
    page.locator(".plot svg").click()
    expect(page.locator(".ranges figcaption")).to_have_text("big (float32): 1 to 1000000")
    expect(box(page, "square")).to_contain_class("chosen")


def test_a_log_needs_no_model(show):
    save("build.log", "[E] Error[1]: [<b>a.cpp</b>::allocate::20] Error Code 1: Cuda Runtime (out of memory)\n")
    page = show("--from-log", "build.log", status=1)
    expect(page.locator("#log .badge")).to_have_text("memory")
    expect(page.locator("#log pre")).to_contain_text("<b>a.cpp</b>")
    expect(page.locator("#verdicts")).to_have_count(0)


def test_a_models_text_stays_text(show):
    proto = pools(*HOSTILE, "\x1b\N{RIGHT-TO-LEFT OVERRIDE}")
    proto.graph.input[0].name = proto.graph.node[0].input[0] = HOSTILE[1] + "input"
    save("<img src=x>.onnx", proto)
    page = show("-t", THOR, status=1)
    expect(page.locator(".box.node title")).to_have_text([*HOSTILE, "\\x1b\\u202e"])
    expect(page.locator(".cause .place")).to_have_text([*HOSTILE, "\\x1b\\u202e"])
    box(page, HOSTILE[0]).click()
    expect(page.locator(".details .place")).to_have_text([HOSTILE[1] + "input", HOSTILE[1]])
    assert page.title() == "onnxlint: <img src=x>.onnx"
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_modules_that_feed_each_other_are_drawn(show):
    save("m.onnx", pools(*(f"/{module}/pool{n}" for n in range(3) for module in "ab"), batch=1))
    page = show("-t", RTX, status=0)
    expect(page.locator(".wire")).to_have_count(4)
    box(page, "a").click()
    expect(page.locator(".box.node")).to_have_count(3)


def test_any_of_10_000_nodes_is_reached_with_few_drawn(show):
    nodes = [helper.make_node("Add", [f"t{n}", f"t{n // 2}"], [f"t{n + 1}"], f"add{n}") for n in range(10_000)]
    first, last = (helper.make_tensor_value_info(name, TensorProto.FLOAT16, [4]) for name in ("t0", "t10000"))
    graph = helper.make_graph(nodes, "g", [first], [last])
    save("m.onnx", helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)]))
    page = show("-t", RTX, status=0)
    expect(box(page, "t0")).to_be_visible()
    page.get_by_role("searchbox").fill("add7777")
    page.keyboard.press("Enter")
    expect(box(page, "add7777")).to_be_in_viewport()
    assert page.locator(".box").count() < 200 and Path("report.html").stat().st_size < 2_000_000
