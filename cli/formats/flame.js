// Zoom and search for the flame graph that flame.c writes. Names are only ever handled as text.
const svg = document.documentElement;
const details = document.getElementById("details");
const SLACK = 3e-8; // positions are rounded to 8 digits

const frames = Array.from(document.getElementById("frames").children, (group) => {
    const [start, share, depth, telling] = group.dataset.at.split(" ").map(Number);
    const [title, rect, text] = group.children;
    const [name, figures] = title.textContent.split("\n");
    return (group.frame = {group, rect, text, name, figures, start, share, depth, telling});
});
let focus = frames[0];

function add(parent, tag, attributes) {
    const space = tag === "foreignObject" ? svg.namespaceURI : "http://www.w3.org/1999/xhtml";
    const element = parent.appendChild(document.createElementNS(space, tag));
    for (const [name, value] of Object.entries(attributes))
        element.setAttribute(name, value);
    return element;
}

const controls = add(svg, "foreignObject", {id: "controls", y: 32, width: 440, height: 28});
const bar = add(controls, "div", {});
const matched = add(bar, "span", {id: "matched", style: "margin-right: 8px"});
const search = add(bar, "input", {id: "search", type: "search", placeholder: "Search (/)", "aria-label": "Search"});
const reset = add(bar, "button", {id: "reset", style: "margin-left: 8px"});
reset.textContent = "Reset zoom";

// As label_fit in label.c.
function fitted({name, telling}, width) {
    const room = Math.floor((width - 2 * PADDING) / LETTER_WIDTH);
    if (name.length <= room || room < 3)
        return name.length <= room ? name : "";
    const letters = Array.from(name), end = letters.slice(telling);
    if (letters.length <= room)
        return name;
    if (end.length < room)
        return "\u2026" + letters.slice(1 - room).join("");
    return end.length === room ? end.join("") : end.slice(0, room - 1).join("") + "\u2026";
}

function holds(outer, inner) {
    return outer.depth <= inner.depth && outer.start <= inner.start + SLACK &&
           inner.start + inner.share <= outer.start + outer.share + SLACK;
}

function layOut() {
    const page = Math.max(window.innerWidth - 20, 800), full = page - 2 * MARGIN; // 20 for a scroll bar
    svg.setAttribute("width", page);
    svg.removeAttribute("viewBox");
    controls.setAttribute("x", page - MARGIN - controls.getAttribute("width"));
    reset.disabled = focus === frames[0];
    for (const frame of frames) {
        const inside = holds(focus, frame), outer = !inside && holds(frame, focus);
        frame.group.classList.toggle("outer", outer);
        frame.group.classList.toggle("hidden", !inside && !outer);
        if (!inside && !outer)
            continue;
        const x = MARGIN + (inside ? (frame.start - focus.start) / focus.share * full : 0);
        const width = inside ? frame.share / focus.share * full : full;
        frame.rect.setAttribute("x", x);
        frame.rect.setAttribute("width", width);
        frame.text.setAttribute("x", x + PADDING);
        frame.text.textContent = fitted(frame, width);
    }
}

function zoom(frame) {
    focus = frame;
    layOut();
}

// A name that holds the text as it stands matches, so that "*fib" and "[loop]" need no escapes.
// Only if there is none is the text tried as a regular expression.
function matcher(text) {
    const lower = text.toLowerCase(), literal = (name) => text !== "" && name.toLowerCase().includes(lower);
    if (text === "" || frames.some((frame) => literal(frame.name)))
        return literal;
    try {
        const pattern = new RegExp(text, "i");
        return (name) => pattern.test(name);
    } catch {
        return literal;
    }
}

function highlight() {
    const matches = matcher(search.value);
    let share = 0, countedUpTo = 0;
    for (const frame of frames) { // callers come before their callees, and cover them
        const match = frame.depth > 0 && matches(frame.name);
        frame.group.classList.toggle("match", match);
        if (match && frame.start + SLACK >= countedUpTo) {
            share += frame.share;
            countedUpTo = frame.start + frame.share;
        }
    }
    matched.textContent = search.value ? `Matched: ${(100 * share).toFixed(1)}%` : "";
}

const frameOf = (event) => event.target.closest("g")?.frame;
svg.addEventListener("click", (event) => frameOf(event) && zoom(frameOf(event)));
svg.addEventListener("mouseover", (event) => {
    const frame = frameOf(event);
    if (frames.length)
        details.textContent = frame ? `${frame.name}: ${frame.figures}` : "";
});
reset.addEventListener("click", () => zoom(frames[0]));
search.addEventListener("input", highlight);
window.addEventListener("resize", layOut);
window.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
        search.value = "";
        highlight();
        zoom(frames[0]);
    } else if ((event.key === "/" && event.target !== search) || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
        event.preventDefault();
        search.focus();
    }
});
layOut();
