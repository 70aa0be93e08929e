//! The tools that agents call, and the one path that every call takes.
