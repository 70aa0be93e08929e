//! Joins the modules in this folder into the two programs that every document gets.
//!
//! They are ES modules so that the linter and `tsc` can follow them. Top-level names are unique
//! across them, so leaving out `import` and `export` is all the bundling that they need. They are
//! joined in a block, where a name that is declared twice is a syntax error.

use std::collections::HashSet;
use std::sync::LazyLock;

/// The name of the isolated world, which pages cannot see into.
pub const WORLD: &str = "tabherd";

macro_rules! modules {
    ($world:literal: $($name:literal)*) => { [$(include_str!(concat!($world, "/", $name, ".js"))),*] };
}

/// The name of the events between the two worlds. Random, so that no page has it built in.
static CHANNEL: LazyLock<String> = LazyLock::new(|| format!("{:x}", rand::random::<u64>()));

/// The function by which a page asks whether it may send a socket message.
pub static SOCKET_BINDING: LazyLock<String> = LazyLock::new(|| format!("tabherd{}", *CHANNEL));

/// Runs in workers, which do not get the hook.
pub static SOCKET_GATE: LazyLock<String> = LazyLock::new(|| {
    format!(
        "(()=>{{'use strict';{}gateSockets('{}')}})()",
        bundle(&modules!("main_world": "sockets")),
        *SOCKET_BINDING
    )
});

/// The function by which a worker reports that it has written to a file.
pub static FILE_WRITE_BINDING: LazyLock<String> = LazyLock::new(|| format!("tabherdFile{}", *CHANNEL));

/// Runs in shared and service workers.
pub static FILE_WRITE_HOOK: LazyLock<String> = LazyLock::new(|| {
    format!(
        "(()=>{{'use strict';{}reportFileWrites('{}')}})()",
        bundle(&modules!("main_world": "file_writes")),
        *FILE_WRITE_BINDING
    )
});

/// Runs in the page's own world.
pub static MAIN_WORLD_HOOK: LazyLock<String> = LazyLock::new(|| {
    format!(
        "(()=>{{'use strict';{{{}installHook('{}')}}}})()",
        bundle(&modules!("main_world": "sockets" "file_pickers" "browser_ui" "editor_models" "hook")),
        *CHANNEL
    )
});

/// Runs in the page's own world, and stops its clock at `time` if it is at `origin`.
pub fn clock_script(time: &str, origin: &str) -> String {
    let arguments = serde_json::json!([time, origin]);
    format!("(()=>{{{}fixClock(...{arguments})}})()", bundle(&modules!("main_world": "clock")))
}

/// Runs in the page's own world, in the tabs that an agent opens in a person's browser.
pub static SAME_TAB_SCRIPT: LazyLock<String> =
    LazyLock::new(|| format!("(()=>{{{}keepInTab()}})()", bundle(&modules!("main_world": "same_tab"))));

/// The members of elements that the reader uses. A form's field of the same name hides one, in every world.
const SHADOWED_MEMBERS: &str = "addEventListener animate ariaHidden assignedSlot attributes blur checkVisibility childElementCount \
    childNodes children classList click clientHeight clientLeft clientTop clientWidth cloneNode closest \
    compareDocumentPosition contains dispatchEvent firstChild firstElementChild focus getAnimations \
    getAttribute getAttributeNames getBoundingClientRect getClientRects getElementsByTagName getRootNode \
    hasAttribute hasAttributes innerText isConnected isContentEditable lastChild lastElementChild \
    localName matches nextElementSibling nextSibling nodeType offsetHeight offsetParent offsetWidth \
    outerHTML parentElement parentNode previousElementSibling previousSibling querySelector \
    querySelectorAll role scrollBy scrollHeight scrollIntoView scrollLeft scrollTo scrollTop scrollWidth \
    shadowRoot style textContent";

/// Runs in the isolated world, and defines `tabherd` there.
pub static ISOLATED_SCRIPT: LazyLock<String> = LazyLock::new(|| {
    // A module comes after those whose constants it uses while loading.
    let modules = modules!(
        "isolated": "channel" "dom/shadowed_members" "dom/utils" "dom/strike_lines" "dom/times" "dom/locales" "dom/stylesheets" "dom/visibility" "dom/contrast" "dom/covers" "dom/masks" "a11y/roles"
        "dom/typography" "dom/generated_content" "dom/counters" "dom/fade_ins" "a11y/icons" "a11y/accessible_name" "a11y/tooltips" "a11y/secrets" "a11y/states" "a11y/interactivity" "snapshot/rows"
        "snapshot/refs" "dom/mutations" "snapshot/items" "snapshot/tables" "snapshot/element_items"
        "dom/closed_roots" "snapshot/drop_targets" "snapshot/walk" "snapshot/lines" "snapshot/search"
        "snapshot/spans" "snapshot/shapes" "snapshot/canvas" "snapshot/order" "snapshot/toasts" "snapshot/picture"
        "snapshot/markdown" "snapshot/read" "snapshot/diff" "actions/actionability" "actions/input_guard"
        "actions/terminal" "actions/surroundings" "actions/field_changes"
        "actions/control_facts" "actions/fill" "actions/select" "actions/scroll" "actions/completeness" "actions/settle"
        "actions/login_fields" "actions/takeover" "dom/class_names" "actions/prices"
        "snapshot/grids" "lists/scrollers" "lists/virtual_lists" "lists/drawn_rows" "lists/trail" "lists/sweep" "lists/anchors"
        "lists/reading" "lists/row_lines" "actions/points" "actions/drag" "actions/hover_effects"
        "actions/option_search" "snapshot/outline"
        "editors/kinds" "editors/models" "editors/rich_text" "editors/showing" "editors/writing" "actions/fill_check"
        "actions/passage" "actions/locator" "storage/drafts" "actions/target"
        "dom/pdfs" "dom/printout" "actions/browser_ui" "actions/clipboard" "actions/upload" "api"
    );
    format!(
        "globalThis.tabherd??=(()=>{{'use strict';{{aliasMembers('{SHADOWED_MEMBERS}');{}return install('{}')}}}})();0",
        with_aliases(&bundle(&modules)),
        *CHANNEL
    )
});

/// Runs in the isolated world of a document whose origin may have files, and gives the kinds that have.
pub static FILE_WATCH: LazyLock<String> = LazyLock::new(|| {
    format!("(()=>{{'use strict';{}return watchFiles()}})()", bundle(&modules!("isolated": "storage/files")))
});

/// A program that makes a call to `storage/origin_storage.js`. Few documents need that, so none keeps it.
pub fn storage_call(call: &str) -> String {
    static MODULES: LazyLock<String> = LazyLock::new(|| {
        bundle(&modules!(
            "isolated": "storage/values" "storage/databases" "storage/files" "storage/caches" "storage/service_workers"
            "storage/buckets" "storage/origin_storage"
        ))
    });
    format!("(()=>{{'use strict';{}return {call}}})()", *MODULES)
}

/// Writes `.matches` as `.$matches`, and so on. `dom/shadowed_members.js` defines those aliases.
fn with_aliases(program: &str) -> String {
    let members: HashSet<&str> = SHADOWED_MEMBERS.split(' ').collect();
    let mut aliased = String::new();
    for piece in program.split_inclusive('.') {
        let word = piece.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
        if members.contains(word) && !aliased.ends_with("...") {
            aliased.push('$');
        }
        aliased.push_str(piece);
    }
    aliased
}

/// Joins modules without their imports, comments and indentation: the browser scans all of it for every frame. One
/// character beyond ASCII would make it keep and copy the whole at two bytes each, so they are escaped.
fn bundle(modules: &[&str]) -> String {
    let mut program = String::new();
    let mut in_import = false;
    for line in modules.iter().flat_map(|module| module.lines()).map(str::trim) {
        if in_import || line.starts_with("import ") {
            in_import = !line.ends_with(';');
            continue;
        }
        let block = line.starts_with("/**") && line.find("*/").is_none_or(|end| end + 2 == line.len());
        if !(block || line.is_empty() || line.starts_with("//") || line.starts_with('*')) {
            for unit in line.strip_prefix("export ").unwrap_or(line).encode_utf16() {
                match u8::try_from(unit).ok().filter(u8::is_ascii) {
                    Some(byte) => program.push(byte.into()),
                    None => program.push_str(&format!("\\u{unit:04x}")),
                }
            }
            program.push('\n');
        }
    }
    program
}
