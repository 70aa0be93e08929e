// The types that several screens share. `/api/openapi.json` describes the requests.

/**
 * @typedef {object} Tab
 * @property {string} id
 * @property {string} agent
 * @property {string} thread
 * @property {string} url
 * @property {string} title
 * @property {"live" | "parked" | "human" | "stopped"} state
 * @property {boolean} current
 * @property {"own" | "project" | "remote"} profile
 */

/**
 * @typedef {object} Token
 * @property {string} id
 * @property {string} agent
 * @property {{can: string[], sites: string[], test_sites: string[], project: string, allow?: string[], allow_times?: number, read_only?: boolean}} grants
 * @property {string} created
 * @property {string | null} expires
 * @property {boolean} held
 * @property {boolean} stopped
 * @property {string | null} parent
 */

/** @typedef {{words: string, error: string | null, at: number}} Step */
/** @typedef {Token & {tabs: Tab[], deeds: Step[], count: number, sites: string[], working: boolean}} Card */

/**
 * @typedef {object} Approval
 * @property {string} id
 * @property {string} kind
 * @property {string} effect
 * @property {boolean} repeatable
 * @property {{id: string, goal: string, schedule: string | null} | null} task
 * @property {string | null} reason
 * @property {string} subject
 * @property {FieldChange[]} changes
 * @property {string} agent
 * @property {string} thread
 * @property {string | null} tab
 * @property {string} url
 * @property {string} summary
 * @property {string} headline
 * @property {string | null} form
 * @property {[string, string][]} values
 * @property {string | null} picture
 * @property {string | null} reads_only
 * @property {string | null} expires
 */

/** @typedef {{name: string, old: string, new: string}} FieldChange */
/** @typedef {{for: string, times?: number}} Term */

/**
 * @typedef {object} Allowance
 * @property {string} id
 * @property {string} agent
 * @property {string} thread
 * @property {string} effect
 * @property {string} site
 * @property {string} subject
 * @property {string[]} shapes
 * @property {number | null} left
 * @property {string} expires
 */

/**
 * @typedef {object} Run
 * @property {string} id
 * @property {string} agent
 * @property {string} owner
 * @property {string} thread
 * @property {string} goal
 * @property {string} model
 * @property {string} status
 * @property {number} steps
 * @property {number} max_steps
 * @property {number} tokens
 * @property {{input_tokens: number, output_tokens: number, cached_tokens: number}} usage
 * @property {string} summary
 * @property {string[]} messages
 * @property {unknown} result
 * @property {{name: string, status: string, notes: string[]} | null} [flow]
 * @property {Record<string, string>} vars
 * @property {{name: string, path: string}[]} files
 * @property {string[]} [notes]
 * @property {string | null} url
 * @property {string[]} sites
 * @property {string | null} screenshot
 * @property {string | null} recording
 * @property {number} started
 * @property {number | null} ended
 */

/**
 * @typedef {object} AuditEntry
 * @property {string} time
 * @property {string} event
 * @property {string | null} agent
 * @property {string | null} thread
 * @property {string} what
 * @property {string} verdict
 * @property {string} [subject]
 * @property {string} [tab]
 * @property {string} [url]
 * @property {string} [effect]
 * @property {string} [approval]
 * @property {string} [by]
 * @property {string} [note]
 * @property {number} [millis]
 */

/**
 * @typedef {object} PageState
 * @property {string} viewport
 * @property {boolean} awake
 * @property {boolean} lent
 * @property {{kind: string, message: string, default_text: string} | null} dialog
 * @property {{kind: "failure", reason: string} | {kind: "sign_in", site: string} | {kind: "files", several: boolean} | null} prompt
 * @property {string | null} note
 * @property {{site: string, username: string} | null} offer
 */
/** @typedef {Tab & PageState} WatchedTab */

/**
 * @typedef {object} Screen
 * @property {() => import("./dom.js").Content} view
 * @property {(event: KeyboardEvent) => void} [onKey]
 * @property {() => void} [close]
 */

export {};
