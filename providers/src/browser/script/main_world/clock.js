// A test's fixed clock. Timers and `performance.now()` run on.

/** @param {string} time As `Date` reads it.
 * @param {string} origin The test site. Other documents keep the real time. */
export function fixClock(time, origin) {
  if (self.origin !== origin) return;
  const now = Date.parse(time);
  Date.now = () => now;
  const fixed = new Proxy(Date, {
    construct: (real, given, kind) => Reflect.construct(real, given.length ? given : [now], kind),
    apply: (real) => new real(now).toString(),
  });
  globalThis.Date = Date.prototype.constructor = fixed;
}
