// One model's graph: drawing, colouring, moving about and finding. A model's text only ever becomes a text node.

const MOST_IN_LEGEND = 8;
const MOST_NEIGHBOURS = 12;
const ZOOM_STEP = 1.25;
const LEAST_READABLE = 0.8;

function filled(element, attributes, children) {
    Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
    element.append(...children);
    return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => (
    filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children)
);

// A curve that is upright at each of its points.
function curve(points) {
    const steps = points.slice(1).map(({ x, y }, index) => {
        const from = points[index];
        return `C${from.x},${(from.y + y) / 2} ${x},${(from.y + y) / 2} ${x},${y}`;
    });
    return `M${points[0].x},${points[0].y}${steps.join("")}`;
}

function readColouring([title, note, rows, unit, isRanked]) {
    const classes = rows.map(([label, tone, boxes, isCounted]) => ({ label, tone, boxes, isCounted }));
    const classOf = new Map([...classes].reverse().flatMap((each) => each.boxes.map((box) => [box, each])));
    return { title, note, classes, classOf, unit, isRanked };
}

class GraphView {
    constructor(section, data) {
        Object.assign(this, buildTree(data), { id: section.id, causes: data.causes, scale: 1, matches: [] });
        this.pane = section.querySelector(".graph");
        this.canvas = this.pane.querySelector(".canvas");
        this.colourings = data.colourings.map(readColouring);
        this.listen();
        this.openTrunk(this.root);
        this.colour(0);
        this.zoom(Math.max(this.fitting(), LEAST_READABLE));
        const worst = this.leaves[this.causes.flatMap(([, , boxes]) => boxes)[0] ?? 0];
        this.centreOn(worst ? lineage(worst).find((item) => !item.isOpen) : this.root);
    }

    // A module that is most of a large model says nothing while it is folded.
    openTrunk(folder) {
        const trunk = folder.children.find((child) => child.leaves.length > Math.max(this.leaves.length * 0.7, 30));
        if (trunk) {
            setOpen(trunk, true);
            this.openTrunk(trunk);
        }
    }

    listen() {
        const menu = this.pane.querySelector("select");
        menu.append(...this.colourings.map(({ title }) => html("option", {}, title)));
        menu.addEventListener("change", () => this.colour(menu.selectedIndex));
        const search = this.pane.querySelector("input");
        search.addEventListener("input", () => this.find(search.value));
        search.addEventListener("keydown", (event) => event.key === "Enter" && this.step(event.shiftKey ? -1 : 1));
        const actions = {
            in: () => this.zoom(this.scale * ZOOM_STEP),
            out: () => this.zoom(this.scale / ZOOM_STEP),
            fit: () => this.zoom(this.fitting()),
            fold: () => this.foldAll(),
        };
        for (const button of this.pane.querySelectorAll("[data-act]")) {
            button.addEventListener("click", actions[button.dataset.act]);
        }
        this.canvas.addEventListener("wheel", (event) => {
            if (event.ctrlKey || event.metaKey) {
                event.preventDefault();
                this.zoom(this.scale * ZOOM_STEP ** -Math.sign(event.deltaY));
            }
        }, { passive: false });
        this.canvas.addEventListener("pointerdown", () => { this.dragged = 0; });
        this.canvas.addEventListener("pointermove", (event) => {
            if (event.buttons === 1 && event.pointerType === "mouse" && event.target.closest("svg")) {
                this.dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
                this.canvas.scrollBy(-event.movementX, -event.movementY);
            }
        });
    }

    colour(index) {
        this.colouring = this.colourings[index];
        const { classes, note } = this.colouring;
        const listed = classes.length > MOST_IN_LEGEND ? classes.filter((each) => !each.isCounted) : classes;
        const badges = listed.map(({ label, tone }) => html("span", { class: `badge ${tone}` }, label));
        this.pane.querySelector(".legend").replaceChildren(...badges, html("span", {}, note));
        this.describe();
        this.draw();
    }

    draw() {
        arrange(this.root);
        const { scrollLeft, scrollTop } = this.canvas;
        const tip = svg("marker", { id: `${this.id}-tip`, refX: 6, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto" },
            svg("path", { class: "tip", d: "M1,.6L6,3L1,5.4z" }));
        this.picture = svg("svg", { viewBox: `0 0 ${this.root.width} ${this.root.height}` }, tip, ...this.inside(this.root));
        this.resize();
        this.canvas.replaceChildren(this.picture);
        this.canvas.scrollTo(scrollLeft, scrollTop);
    }

    inside(folder) {
        const wires = folder.wires.map(({ points, hasTip, isRouted }) => svg("path", {
            class: isRouted ? "wire" : "wire faint",
            d: curve(points),
            "marker-end": hasTip ? `url(#${this.id}-tip)` : "none",
        }));
        const children = folder.children.map((child) => {
            const frame = svg("rect", { class: "frame", width: child.width, height: child.height, rx: 8 });
            const parts = child.isOpen ? [frame, this.box(child), ...this.inside(child)] : [this.box(child)];
            return svg("g", { transform: `translate(${child.x},${child.y})` }, ...parts);
        });
        return [...wires, ...children];
    }

    // A node, a folded module, or the heading of an open one.
    box(item) {
        const [first, second] = labels(item);
        const { width, isOpen } = item;
        const { tone, shares, summary } = isOpen ? { shares: [] } : this.paint(item);
        const kind = item.children ? `module ${isOpen ? "open" : "folded"}` : item.role;
        const rx = item.children ? 8 : item.role === "node" ? 4 : 19;
        const box = svg("g", { class: `box ${kind} ${tone ? `toned ${tone}` : ""}`, tabindex: 0, role: "button" },
            svg("title", {}, item.name),
            svg("rect", { class: "shape", width, height: isOpen ? HEADING : item.height, rx }));
        box.classList.toggle("chosen", item === this.chosen);
        if (isOpen) {
            box.append(svg("text", { x: 10, y: 17 }, `\u2212 ${first}`));
        } else {
            box.append(
                svg("text", { x: width / 2, y: item.children ? 18 : 16 }, item.children ? `+ ${first}` : first),
                svg("text", { class: "second", x: width / 2, y: item.children ? 32 : 30 }, summary ?? second));
        }
        let x = 10;
        for (const [shareTone, share] of shares) {
            box.append(svg("rect", { class: `share ${shareTone}`, x, y: 37, width: share * (width - 20), height: 4 }));
            x += share * (width - 20);
        }
        box.addEventListener("click", () => this.dragged > 4 || this.activate(item));
        box.addEventListener("keydown", (event) => event.key === "Enter" && this.activate(item));
        item.element = box;
        return box;
    }

    // A module of several tones gets a bar, with the share of each.
    paint(item) {
        const { classes, classOf, unit, isRanked } = this.colouring;
        const found = item.leaves.map((leaf) => classOf.get(leaf.number)).filter(Boolean);
        if (!item.children || found.length === 0) {
            return { tone: found[0]?.tone, shares: [] };
        }
        const present = new Set(found);
        if (isRanked) {
            const { tone } = classes.find((each) => present.has(each));
            const summary = `${found.length.toLocaleString("en")} of ${counted(item.leaves.length, "node")}`;
            return { tone, shares: [], summary };
        }
        const shares = new Map();
        found.forEach(({ tone }) => shares.set(tone, (shares.get(tone) ?? 0) + 1 / found.length));
        const summary = unit ? counted([...present].filter((each) => each.isCounted).length, unit) : undefined;
        const isAlike = unit ? present.size === 1 : shares.size === 1;
        return isAlike ? { tone: found[0].tone, shares: [], summary } : { shares: [...shares], summary };
    }

    // What was clicked stays where it is on the screen, as far as scrolling allows.
    activate(item) {
        const before = item.element.getBoundingClientRect();
        if (item.children) {
            setOpen(item, !item.isOpen);
        } else {
            this.chosen = item === this.chosen ? undefined : item;
            this.describe();
        }
        this.draw();
        const after = item.element.getBoundingClientRect();
        this.canvas.scrollBy(after.x + after.width / 2 - before.x - before.width / 2, after.y - before.y);
        item.element.focus({ preventScroll: true });
    }

    reveal(leaf) {
        lineage(leaf.parent).forEach((folder) => folder.isOpen || setOpen(folder, true));
        this.chosen = leaf;
        this.scale = Math.max(this.scale, LEAST_READABLE);
        this.describe();
        this.draw();
        this.centreOn(leaf);
    }

    foldAll() {
        const fold = (folder) => folder.children.filter((child) => child.children).forEach((child) => {
            fold(child);
            setOpen(child, false);
        });
        fold(this.root);
        this.draw();
        this.centre(this.root.width / 2, 0);
    }

    centreOn(item) {
        const { x, y } = corner(item);
        this.centre(x + item.width / 2, y + item.height / 2);
    }

    centre(x, y) {
        this.canvas.scrollTo(x * this.scale - this.canvas.clientWidth / 2, y * this.scale - this.canvas.clientHeight / 2);
    }

    resize() {
        filled(this.picture, { width: this.root.width * this.scale, height: this.root.height * this.scale }, []);
    }

    zoom(scale) {
        const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.canvas;
        const x = Math.min((scrollLeft + clientWidth / 2) / this.scale, this.root.width);
        const y = Math.min((scrollTop + clientHeight / 2) / this.scale, this.root.height);
        this.scale = Math.min(Math.max(scale, 0.02), 3);
        this.resize();
        this.centre(x, y);
    }

    fitting() {
        const { offsetWidth, offsetHeight } = this.canvas;
        return Math.min(1, (offsetWidth - 4) / this.root.width, (offsetHeight - 4) / this.root.height);
    }

    // A node of exactly that name comes first.
    find(text) {
        const wanted = text.trim().toLowerCase();
        const words = (leaf) => [leaf.name, leaf.op, leaf.module, ...leaf.tensors.map(([name]) => name)];
        const isExact = (leaf) => leaf.name.toLowerCase() === wanted;
        this.matches = this.leaves.filter((leaf) => wanted && words(leaf).some((word) => word.toLowerCase().includes(wanted)));
        this.matches.sort((a, b) => isExact(b) - isExact(a));
        this.match = undefined;
        const found = this.matches.length > 0 ? `${counted(this.matches.length, "node")}: press Enter` : "no such node";
        this.pane.querySelector("output").textContent = wanted && found;
    }

    step(by) {
        const { length } = this.matches;
        if (length > 0) {
            this.match = this.match === undefined ? 0 : (this.match + by + length) % length;
            this.pane.querySelector("output").textContent = `${this.match + 1} of ${length.toLocaleString("en")}`;
            this.reveal(this.matches[this.match]);
        }
    }

    describe() {
        const panel = this.pane.querySelector(".details");
        const leaf = this.chosen;
        panel.hidden = !leaf;
        if (!leaf) {
            return;
        }
        const places = (numbers) => [
            ...numbers.slice(0, MOST_NEIGHBOURS).map((box) => html("button", { class: "place", "data-box": box }, this.leaves[box].name)),
            ...(numbers.length > MOST_NEIGHBOURS ? [`and ${counted(numbers.length - MOST_NEIGHBOURS, "other")}`] : []),
        ];
        const findings = this.causes.flatMap(([severity, rule, boxes], index) => (
            boxes.includes(leaf.number) ? [html("a", { class: `badge ${severity}`, href: `#${this.id}-cause-${index}` }, rule)] : []
        ));
        const colour = !this.colouring.isRanked && this.colouring.classOf.get(leaf.number);
        const badge = colour ? [html("span", { class: `badge ${colour.tone}` }, colour.label)] : [];
        const rows = [
            [leaf.op, [html("code", {}, leaf.name), ...findings, ...badge]],
            ["Module", leaf.module ? [html("code", {}, leaf.module)] : []],
            ["Makes", leaf.tensors.map(([name, type]) => html("code", {}, `${name}: ${type}`))],
            ["Reads", places(leaf.sources)],
            ["Read by", places(leaf.readers)],
        ].filter(([, content]) => content.length > 0);
        panel.replaceChildren(html("dl", {}, ...rows.flatMap(([term, content]) => [html("dt", {}, term), html("dd", {}, ...content)])));
    }
}
