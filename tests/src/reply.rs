//! A reply as a test reads it. The checks hand it back, so they chain.

use rmcp::model::{CallToolResult, ImageContent};

#[derive(Debug, Clone)]
pub struct Reply {
    pub text: String,
    pub image: Option<ImageContent>,
    pub is_error: bool,
}

impl Reply {
    /// Also holds every reply in every test to the shape that clients are promised.
    pub(crate) fn of(result: CallToolResult) -> Self {
        let text = result.content[0].as_text().expect("a reply starts with text").text.clone();
        let image =
            result.content.get(1).map(|block| block.as_image().expect("only an image follows").clone());
        let is_error = result.is_error == Some(true);
        assert!(text.len() <= 20_000 && result.content.len() <= 2 && result.structured_content.is_none());
        assert_eq!(is_error, text.starts_with("error["), "{text}");
        Self { text, image, is_error }
    }

    pub fn code(&self) -> Option<&str> {
        Some(self.text.strip_prefix("error[")?.split_once(']')?.0)
    }

    /// The values of the header lines called `name`. Lines inside the page do not count.
    pub fn headers(&self, name: &str) -> Vec<&str> {
        let mut inside = false;
        let outside = self.text.lines().filter(|&line| {
            inside = line == "<page>" || (inside && line != "</page>");
            !inside
        });
        outside.filter_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).collect()
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers(name).first().unwrap_or_else(|| panic!("no `{name}` line in:\n{}", self.text))
    }

    /// The refs on the lines that hold `text`, in page order.
    pub fn refs_of(&self, text: &str) -> Vec<String> {
        let lines = self.text.lines().filter(|line| line.contains(text));
        lines.filter_map(|line| Some(line.split_once("[ref=")?.1.split_once(']')?.0.to_owned())).collect()
    }

    #[track_caller]
    pub fn ref_of(&self, text: &str) -> String {
        let first = self.refs_of(text).into_iter().next();
        first.unwrap_or_else(|| panic!("no ref on a line with `{text}` in:\n{}", self.text))
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(!self.is_error, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn refused(self, code: &str) -> Self {
        assert_eq!(self.code(), Some(code), "{}", self.text);
        self
    }

    #[track_caller]
    pub fn shows(self, text: &str) -> Self {
        assert!(self.text.contains(text), "no `{text}` in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        assert!(!self.text.contains(text), "`{text}` is in:\n{}", self.text);
        self
    }
}
