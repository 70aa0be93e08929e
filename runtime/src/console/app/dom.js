// A small virtual DOM: screens describe what they show, and `patch` brings the document in line with it. Text only
// ever becomes text nodes. Elements are kept across redraws, so focus and half-typed input last.

/** @typedef {Record<string, any>} Props */
/** @typedef {{selector: string, tag: string, props: Props, children: Part[]}} VNode */
/** @typedef {VNode | Element | string} Part */
/** @typedef {Part | number | false | null | undefined | {[index: number]: Content, length: number}} Content */

const SVG = "http://www.w3.org/2000/svg";
/** Set as properties: a person changes them too, so the attribute would not do. */
const LIVE_PROPERTIES = new Set(["value", "checked"]);

/** @type {WeakMap<Node, VNode>} */
const drawn = new WeakMap();
/** What `h` has made, to tell a first child from attributes. */
const shapes = new WeakSet();

/** @param {Content} content @returns {Part[]} */
function parts(content) {
  if (Array.isArray(content)) return content.flatMap(parts);
  if (typeof content === "number") return [String(content)];
  return content ? [/** @type {Part} */ (content)] : [];
}

/** @param {string} selector A tag and its classes, such as `p.muted`.
 * @param {...(Props | Content)} children The first may be an object of attributes, `on…` handlers, and a `key` that
 * tells siblings apart. @returns {VNode} */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const hasProps = children[0]?.constructor === Object && !shapes.has(/** @type {object} */ (children[0]));
  const props = /** @type {Props} */ (hasProps ? children.shift() : {});
  const names = [...classes, props.class].filter(Boolean).join(" ") || undefined;
  const shape = {
    selector,
    tag,
    props: { ...props, class: names },
    children: parts(/** @type {Content} */ (children)),
  };
  shapes.add(shape);
  return shape;
}

/** @param {Node} node @param {Part} part */
function fits(node, part) {
  if (typeof part === "string") return node instanceof Text;
  if (part instanceof Element) return node === part;
  const shape = drawn.get(node);
  return shape?.selector === part.selector && shape.props.key === part.props.key;
}

/** @param {Part} part @returns {ChildNode} */
function create(part) {
  if (typeof part === "string") return new Text();
  if (part instanceof Element) return part;
  return ["svg", "path"].includes(part.tag)
    ? document.createElementNS(SVG, part.tag)
    : document.createElement(part.tag);
}

/** @param {Element} element @param {VNode} shape */
function update(element, shape) {
  if (drawn.get(element) === shape) return;
  const before = drawn.get(element)?.props ?? {};
  drawn.set(element, shape);
  patch(element, shape.children);
  for (const name of Object.keys({ ...before, ...shape.props })) {
    const value = shape.props[name];
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on") || LIVE_PROPERTIES.has(name)) Object.assign(element, { [name]: value ?? null });
    else if (value === undefined || value === null || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
}

/** @param {Element} parent @param {Content} content */
export function patch(parent, content) {
  const spare = [...parent.childNodes];
  const pairs = parts(content).map((part) => {
    const at = spare.findIndex((node) => fits(node, part));
    return { part, node: at < 0 ? create(part) : spare.splice(at, 1)[0] };
  });
  // These go first: moving a node that stays would take the focus from it.
  for (const node of spare) node.remove();
  pairs.forEach(({ part, node }, at) => {
    const isNew = !node.isConnected;
    if (parent.childNodes[at] !== node) parent.insertBefore(node, parent.childNodes[at] ?? null);
    if (typeof part === "string") {
      if (node.nodeValue !== part) node.nodeValue = part;
    } else if (!(part instanceof Element) && node instanceof Element) {
      update(node, part);
      if (isNew && node instanceof HTMLDialogElement) node.showModal();
      else if (isNew && part.props.autofocus && node instanceof HTMLElement) node.focus();
    }
  });
}

let draw = () => {};
let due = false;

/** @param {Element} root @param {() => Content} view */
export function mount(root, view) {
  draw = () => patch(root, view());
  draw();
}

export function redraw() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    draw();
  });
}
