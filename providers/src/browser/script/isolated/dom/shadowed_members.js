// A form's fields hide its members: with a field named `matches`, `form.matches` is that field. So the bundler has this
// script use aliases, which no ordinary field is named as, and which exist only in this world.
// It sees only a name after a dot, so what may be a form is not destructured.

/** Gives each member an alias with `$` before its name. On elements that is the browser's own getter or method, so it
 * costs nothing. On anything else it stands for the plain name.
 * @param {string} names */
export function aliasMembers(names) {
  const prototypes = [HTMLElement, Element, Node, EventTarget].map((type) => type.prototype);
  for (const name of names.split(" ")) {
    Object.defineProperty(Object.prototype, `$${name}`, {
      get() {
        return this[name];
      },
      set(value) {
        this[name] = value;
      },
    });
    for (const prototype of prototypes) {
      const member = Object.getOwnPropertyDescriptor(prototype, name);
      if (member) Object.defineProperty(prototype, `$${name}`, member);
    }
  }
}
