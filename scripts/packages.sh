# shellcheck shell=bash
# Shared by `run`, `test` and `release`: collects what this machine lacks, says so, and installs it.

lacking=()

has() { command -v "$1" >/dev/null 2>&1; }

is_macos() { [ "$(uname)" = Darwin ]; }

# need PROGRAM PACKAGE [FORMULA]: asks for a Debian package, or on macOS a Homebrew formula, unless its program is there.
need() {
  has "$1" && return
  if is_macos; then lacking+=("${3:-$2}"); else lacking+=("$2"); fi
}

need_node() {
  need node nodejs node
  need npm npm node
}

need_python() {
  # The one that comes with macOS is older than 3.10.
  if is_macos; then
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null || lacking+=(python)
  else
    python3 -c 'import ensurepip' 2>/dev/null || lacking+=(python3-venv)
  fi
}

has_browser() {
  local name
  for name in chromium-headless-shell chrome-headless-shell chromium chromium-browser \
    google-chrome google-chrome-stable microsoft-edge microsoft-edge-stable; do
    has "$name" && return 0
  done
  for name in "Google Chrome" Chromium "Microsoft Edge"; do
    [ -d "/Applications/$name.app" ] && return 0
  done
  return 1
}

need_browser() {
  if is_debian; then
    # The headless shell serves many agents in a fraction of the full browser's memory.
    need chromium-headless-shell chromium-headless-shell
    need chromium chromium
  elif ! has_browser; then
    need chromium chromium google-chrome
  fi
}

is_debian() { grep -qsx 'ID=debian' /etc/os-release; }

install_lacking() {
  if ! has cargo; then
    echo "Rust is not installed. https://rustup.rs installs it." >&2
    exit 1
  fi
  [ "${#lacking[@]}" -gt 0 ] || return 0
  # Nothing may reach stdout or take from stdin, which are an MCP client's when it runs `run mcp`.
  if is_macos && has brew; then
    echo "Installing with Homebrew: ${lacking[*]}" >&2
    brew install "${lacking[@]}" >&2 </dev/null
    return
  fi
  if ! has apt-get; then
    echo "Install these with this system's package manager, then run this again: ${lacking[*]}" >&2
    exit 1
  fi
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q)
  if [ "$(id -u)" != 0 ]; then
    apt=(sudo "${apt[@]}")
  fi
  echo "Installing system packages with apt-get: ${lacking[*]}" >&2
  "${apt[@]}" update >&2 </dev/null
  "${apt[@]}" install -y --no-install-recommends "${lacking[@]}" >&2 </dev/null
}
