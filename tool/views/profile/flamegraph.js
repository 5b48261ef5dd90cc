// Hover, zoom and search for the picture that flames.c draws.
"use strict";

/**
 * @typedef {object} Box
 * @property {Element} group
 * @property {Element} rect
 * @property {Element} label
 * @property {string} title
 * @property {string} name
 * @property {number} left  in percent of the whole, as is the width
 * @property {number} width
 * @property {number} top  in pixels: callers are further down
 */

const CHARACTER = 7.25; // pixels
const ROUNDING = 0.00003; // positions have five decimals

/** @param {string} id @returns {HTMLElement} */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const picture = document.documentElement;
const graph = part("frames");
const details = part("details");
const finder = /** @type {HTMLInputElement} */ (part("search"));
const restingDetails = details.textContent;

/** @param {Element} element @param {string} attribute @returns {number} */
const numberIn = (element, attribute) => parseFloat(element.getAttribute(attribute) ?? "0");

/** @param {Element} group @returns {Box} */
function readBox(group) {
	const [tooltip, rect, label] = group.children;
	const title = tooltip.textContent ?? "";

	return {
		group, rect, label, title,
		name: title.slice(0, title.lastIndexOf(" (")),
		left: numberIn(rect, "x"),
		width: numberIn(rect, "width"),
		top: numberIn(rect, "y"),
	};
}

/** Each box follows the boxes above it, so the root is the last. */
const boxes = Array.from(graph.querySelectorAll("g"), readBox);
const boxOfGroup = new Map(boxes.map((box) => [box.group, box]));
const root = boxes[boxes.length - 1];
let focused = root;

/** @param {Box} outer @param {Box} inner @returns {boolean} */
function holds(outer, inner) {
	return inner.top <= outer.top && inner.left >= outer.left - ROUNDING &&
		inner.left + inner.width <= outer.left + outer.width + ROUNDING;
}

/** @param {string} name @param {number} pixels @returns {string} */
function shorten(name, pixels) {
	const room = Math.floor((pixels - 6) / CHARACTER);

	if (room < 3)
		return "";
	return name.length <= room ? name : Array.from(name).slice(0, room - 1).join("") + "…";
}

/** @returns {void} */
function draw() {
	const pixels = picture.getBoundingClientRect().width - 2 * numberIn(graph, "x");

	graph.setAttribute("width", String(pixels));
	picture.classList.toggle("zoomed", focused !== root);
	for (const box of boxes) {
		const caller = box !== focused && holds(box, focused);
		const shown = caller || holds(focused, box);
		const left = caller ? 0 : 100 * (box.left - focused.left) / focused.width;
		const width = caller ? 100 : 100 * box.width / focused.width;

		box.group.classList.toggle("caller", caller);
		box.group.classList.toggle("hidden", !shown);
		if (!shown)
			continue;
		box.rect.setAttribute("x", left + "%");
		box.rect.setAttribute("width", width + "%");
		box.label.setAttribute("x", left + "%");
		box.label.textContent = shorten(box.name, pixels * width / 100);
	}
}

/** @param {Box} box @returns {void} */
function zoom(box) {
	focused = box;
	draw();
}

/**
 * What is no regular expression is taken as plain text.
 * @param {string} query @returns {(name: string) => boolean}
 */
function matcher(query) {
	try {
		const pattern = new RegExp(query, /[A-Z]/.test(query) ? "" : "i");

		return (name) => pattern.test(name) || name.includes(query);
	} catch {
		return (name) => name.includes(query);
	}
}

/** @returns {void} */
function search() {
	const matches = matcher(finder.value);
	/** @type {Box[]} */
	const outermost = [];

	for (const box of boxes) {
		const found = finder.value !== "" && box !== root && matches(box.name);

		box.group.classList.toggle("match", found);
		if (!found)
			continue;
		while (outermost.length && holds(box, outermost[outermost.length - 1]))
			outermost.pop();
		outermost.push(box);
	}
	const share = outermost.reduce((sum, box) => sum + box.width, 0);

	part("matched").textContent = finder.value ? `Matched: ${share.toFixed(1)}%` : "";
}

/** @param {Event} event @returns {Box | undefined} */
const boxAt = (event) => boxOfGroup.get(/** @type {Element} */ (event.target).parentElement ?? graph);

/** @param {KeyboardEvent} event @returns {void} */
function onKey(event) {
	const finds = event.key === "f" && (event.ctrlKey || event.metaKey);

	if (finds || (event.key === "/" && event.target !== finder)) {
		event.preventDefault();
		finder.focus();
	} else if (event.key === "Escape") {
		finder.value = "";
		finder.blur();
		search();
		zoom(root);
	}
}

picture.removeAttribute("viewBox");
picture.setAttribute("width", "100%");
picture.classList.add("scripted");
graph.addEventListener("click", (event) => zoom(boxAt(event) ?? focused));
picture.addEventListener("mouseover", (event) => {
	details.textContent = boxAt(event)?.title ?? restingDetails;
});
part("reset").addEventListener("click", () => zoom(root));
finder.addEventListener("input", search);
window.addEventListener("keydown", onKey);
window.addEventListener("resize", draw);
finder.value = new URLSearchParams(location.search).get("s") ?? "";
search();
draw();
