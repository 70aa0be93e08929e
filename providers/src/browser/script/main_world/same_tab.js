// Keeps an agent's tab in a person's own browser from opening popups, which would take their focus. What would open
// one goes to the same tab instead, where it is intercepted.

/** @param {unknown} opener */
function retarget(opener) {
  if (!(opener instanceof Element) || !opener.matches("a[href],area[href],form")) return;
  const target = opener.getAttribute("target") ?? document.querySelector("base[target]")?.getAttribute("target");
  if (!target || /^_(self|parent|top)$/.test(target)) return;
  const frame = document.querySelector(`:is(iframe,frame)[name="${CSS.escape(target)}"]`);
  if (!frame) opener.setAttribute("target", "_top");
}

export function keepInTab() {
  window.open = (address) => {
    if (address) location.assign(address);
    return null;
  };
  for (const type of ["click", "submit"])
    addEventListener(type, (event) => event.composedPath().forEach(retarget), true);
  // Neither of these reaches a listener on the window.
  /** @type {[any, string][]} */
  const silent = [
    [HTMLElement.prototype, "click"],
    [HTMLFormElement.prototype, "submit"],
  ];
  for (const [owner, name] of silent) {
    owner[name] = new Proxy(owner[name], {
      apply: (native, self, args) => (retarget(self), Reflect.apply(native, self, args)),
    });
  }
}
