//! End-to-end tests with a real MCP client and a real browser.
