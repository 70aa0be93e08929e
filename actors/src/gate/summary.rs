//! A gate's summary in its parts, so that a screen can leave out what it shows in another way.

use std::fmt;

use itertools::Itertools;

#[derive(Default)]
pub struct Summary {
    pub headline: String,
    /// How and where a form is sent.
    pub form: Option<String>,
    /// All of the gate's values, as one list.
    pub values: Option<String>,
}

impl Summary {
    pub(crate) fn with_values(headline: String, values: &[[String; 2]]) -> Self {
        let listed = values.iter().map(|pair| pair.join(" = ")).join(", ");
        Self { values: (!values.is_empty()).then_some(listed), ..headline.into() }
    }
}

impl From<String> for Summary {
    fn from(headline: String) -> Self {
        Self { headline, ..Self::default() }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline)?;
        self.form.iter().try_for_each(|form| write!(f, "; {form}"))?;
        self.values.iter().try_for_each(|values| write!(f, " with {values}"))
    }
}
