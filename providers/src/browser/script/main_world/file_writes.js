// Reports a worker's writes to private files (OPFS). A service worker has no `FileSystemObserver`, and may write while
// no document of its origin is there to observe.

/** Calls the daemon's `binding` as each write ends, before the worker's own script hears of it.
 * @param {string} binding */
export function reportFileWrites(binding) {
  const scope = /** @type {any} */ (globalThis);
  const FileStream = scope.FileSystemWritableFileStream;
  if (!FileStream) return;
  /** @type {WeakSet<object>} */
  const fileWriters = new WeakSet();

  /** @param {string} type @param {string} method @param {(target: any, args: any[], result: any) => any} after */
  function wrap(type, method, after) {
    const prototype = scope[type]?.prototype;
    if (!prototype?.[method]) return;
    prototype[method] = new Proxy(prototype[method], {
      apply: (native, target, args) => after(target, args, Reflect.apply(native, target, args)),
    });
  }

  /** @param {string} type @param {string} method @param {(target: any, args: any[]) => unknown} writes */
  const reportEnd = (type, method, writes = () => true) =>
    wrap(type, method, (target, args, done) => (writes(target, args) ? done.finally(() => scope[binding]("")) : done));

  for (const method of ["getFileHandle", "getDirectoryHandle"])
    reportEnd("FileSystemDirectoryHandle", method, (_, [, options]) => options?.create);
  reportEnd("FileSystemDirectoryHandle", "removeEntry");
  reportEnd("FileSystemHandle", "remove");
  reportEnd("FileSystemFileHandle", "move");
  // A file changes only as its stream is closed.
  reportEnd("WritableStream", "close", (stream) => stream instanceof FileStream);
  reportEnd("ReadableStream", "pipeTo", (_, [stream]) => stream instanceof FileStream);
  reportEnd("WritableStreamDefaultWriter", "close", (writer) => fileWriters.has(writer));
  wrap("WritableStream", "getWriter", (stream, _, writer) => {
    if (stream instanceof FileStream) fileWriters.add(writer);
    return writer;
  });
}
