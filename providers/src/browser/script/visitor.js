// Runs in the pages of a person's own browser, where a popup could not be paused until the policy is
// in place. What would open one goes to the same tab instead, and is ruled on there.

export function keepInTab() {
  window.open = (address) => {
    if (address) location.assign(address);
    return null;
  };
  /** @param {Event} event */
  const retarget = (event) => {
    const opener = event.composedPath().find((at) => at instanceof Element && at.matches("a[href],area[href],form"));
    if (!(opener instanceof Element)) return;
    const target = opener.getAttribute("target") ?? document.querySelector("base[target]")?.getAttribute("target");
    const named =
      target && document.querySelector(`iframe[name="${CSS.escape(target)}"],frame[name="${CSS.escape(target)}"]`);
    if (target && !named && !/^_(self|parent|top)$/.test(target)) opener.setAttribute("target", "_top");
  };
  addEventListener("click", retarget, true);
  addEventListener("submit", retarget, true);
}
