// Stands in for the pickers of the File System Access API, which the protocol can only cancel. Opening goes through
// a file field, and so under the upload gate. Whatever the page writes becomes a download, and changes no file.

/** @param {import("./browser_ui.js").Hook} hook */
export function standInForFilePickers({ wrap, ask, on }) {
  /** @type {Record<string, (options: any) => Promise<unknown>>} */
  const pickers = {
    async showOpenFilePicker({ multiple = false }) {
      return (await pickFiles({ multiple }, on)).map((file) => fileHandle(file));
    },
    async showDirectoryPicker() {
      const files = await pickFiles({ webkitdirectory: true }, on);
      const root = folderHandle(files[0].webkitRelativePath.split("/")[0]);
      for (const file of files) {
        let folder = root;
        for (const name of file.webkitRelativePath.split("/").slice(1, -1))
          folder = await folder.getDirectoryHandle(name, { create: true });
        folder[ENTRIES].set(file.name, fileHandle(file));
      }
      return root;
    },
    async showSaveFilePicker({ suggestedName, types }) {
      const [extension = ""] = Object.values(types?.[0]?.accept ?? {}).flat();
      return fileHandle(new File([], suggestedName || `download${extension}`));
    },
  };
  for (const [name, pick] of Object.entries(pickers)) {
    wrap(window, name, (native, self, args) =>
      ask("standsIn") ? pick(args[0] ?? {}) : Reflect.apply(native, self, args),
    );
  }
}

const ENTRIES = Symbol();

/** It counts as cancelled if the action ends without files.
 * @param {object} properties Those of the field. @param {import("./browser_ui.js").Hook["on"]} on
 * @returns {Promise<File[]>} */
function pickFiles(properties, on) {
  return new Promise((resolve, reject) => {
    const field = Object.assign(document.createElement("input"), { type: "file", ...properties });
    field.onchange = () => resolve([...(field.files ?? [])]);
    // The listener also keeps the field alive.
    on("end", () => field.files?.length || reject(new DOMException("The user aborted a request.", "AbortError")), {
      once: true,
    });
    field.click();
  });
}

/** Its members are not enumerable, so that a page can put it in IndexedDB without an error.
 * @param {{prototype: object}} type @param {Record<string | symbol, unknown>} own @returns {any} */
function handleOf(type, own) {
  const handle = Object.create(type.prototype);
  const granted = async () => "granted";
  /** @type {Record<string | symbol, unknown>} */
  const members = {
    ...own,
    queryPermission: granted,
    requestPermission: granted,
    isSameEntry: async (/** @type {unknown} */ other) => other === handle,
  };
  for (const name of Reflect.ownKeys(members)) Object.defineProperty(handle, name, { value: members[name] });
  return handle;
}

/** @param {File} file @returns {FileSystemFileHandle} */
function fileHandle(file) {
  /** @param {BlobPart[]} parts */
  function save(parts) {
    file = new File(parts, file.name, { type: file.type });
    // With a type of its own, the browser would add that type's extension to the name.
    const href = URL.createObjectURL(new Blob([file], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: file.name }).click();
    URL.revokeObjectURL(href);
  }
  return handleOf(FileSystemFileHandle, {
    kind: "file",
    name: file.name,
    getFile: async () => file,
    createWritable: async ({ keepExistingData = false } = {}) => writableFile(keepExistingData ? [file] : [], save),
  });
}

/** @param {string} name */
function folderHandle(name) {
  /** @type {Map<string, any>} */
  const entries = new Map();
  /** @param {string} kind @param {(name: string) => unknown} make */
  const getter =
    (kind, make) =>
    async (/** @type {string} */ name, { create = false } = {}) => {
      if (create && !entries.has(name)) entries.set(name, make(name));
      if (entries.get(name)?.kind === kind) return entries.get(name);
      throw new DOMException(`There is no such ${kind}.`, entries.has(name) ? "TypeMismatchError" : "NotFoundError");
    };
  /** @param {"entries" | "keys" | "values"} part */
  const lister = (part) =>
    async function* () {
      yield* entries[part]();
    };
  return handleOf(FileSystemDirectoryHandle, {
    kind: "directory",
    name,
    [ENTRIES]: entries,
    [Symbol.asyncIterator]: lister("entries"),
    entries: lister("entries"),
    keys: lister("keys"),
    values: lister("values"),
    getFileHandle: getter("file", (name) => fileHandle(new File([], name))),
    getDirectoryHandle: getter("directory", folderHandle),
    removeEntry: () => Promise.reject(new DOMException("The folder is read-only.", "NotAllowedError")),
    /** @param {unknown} handle */
    async resolve(handle) {
      if (handle === this) return [];
      for (const [name, entry] of entries) {
        const rest = entry === handle ? [] : await entry.resolve?.(handle);
        if (rest) return [name, ...rest];
      }
      return null;
    },
  });
}

/** @param {Blob[]} parts What it starts with. @param {(parts: Blob[]) => void} save */
function writableFile(parts, save) {
  let size = parts[0]?.size ?? 0;
  let position = 0;
  /** @param {number} length */
  function resize(length) {
    parts = length < size ? [new Blob(parts).slice(0, length)] : [...parts, new Blob([new Uint8Array(length - size)])];
    size = length;
  }
  /** @param {any} chunk Data, or a command. */
  function write(chunk) {
    const isCommand = typeof chunk.type === "string" && typeof chunk.slice !== "function";
    const command = isCommand ? chunk : { type: "write", data: chunk };
    position = command.position ?? position;
    if (command.type === "truncate") {
      resize(command.size);
      position = Math.min(position, size);
    } else if (command.type === "write") {
      const data = new Blob([command.data]);
      if (position > size) resize(position);
      if (position === size) parts.push(data);
      else parts = [new Blob(parts).slice(0, position), data, new Blob(parts).slice(position + data.size)];
      position += data.size;
      size = Math.max(size, position);
    }
  }
  const stream = new WritableStream({ write, close: () => save(parts) });
  /** @param {unknown} chunk */
  function send(chunk) {
    const writer = stream.getWriter();
    const written = writer.write(chunk);
    writer.releaseLock();
    return written;
  }
  return Object.assign(Object.setPrototypeOf(stream, FileSystemWritableFileStream.prototype), {
    write: send,
    seek: (/** @type {number} */ position) => send({ type: "seek", position }),
    truncate: (/** @type {number} */ size) => send({ type: "truncate", size }),
  });
}
