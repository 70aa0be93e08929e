//! A person at the tab: what they see, their input, and the secrets that they type.

mod credentials;
mod scene;
mod takeover;

pub use self::credentials::LoginOffer;
pub(super) use self::credentials::{Credentials, record_sign_in};
pub use self::scene::Scene;
pub(super) use self::takeover::perform;
pub use self::takeover::{ManualInput, ManualResult};
