//! Works one control through its accessible interfaces.

use std::time::Duration;

use atspi::proxy::action::ActionProxy;
use atspi::proxy::editable_text::EditableTextProxy;
use atspi::proxy::selection::SelectionProxy;
use atspi::proxy::table::TableProxy;
use atspi::proxy::value::ValueProxy;
use atspi::{Role, State, zbus};
use tabherd_protocol::desktop::{Ability, Act};

use super::object::{Object, answer, optional};
use super::roles;
use crate::desktop::{DesktopError, DesktopResult};

pub(super) async fn act(object: Object, act: &Act) -> DesktopResult<()> {
    let role = object.role().await?;
    let is_done = match act {
        Act::Press => perform(object, role, Ability::Press).await?,
        Act::Toggle => perform(object, role, Ability::Toggle).await?,
        Act::Select => select(object).await?,
        Act::Fill { text } if matches!(role, Role::Slider | Role::Dial | Role::SpinButton) => {
            set_number(object, text).await?
        }
        // The bus would drop the connection.
        Act::Fill { text } if text.contains('\0') => {
            return Err(DesktopError::Invalid("`text` cannot hold a NUL character".to_owned()));
        }
        Act::Fill { text } => {
            answer(object.proxy::<EditableTextProxy>().await?.set_text_contents(text)).await?
        }
    };
    is_done.then_some(()).ok_or_else(|| DesktopError::Unsupported("The app declined to do that".to_owned()))
}

async fn perform(object: Object, role: Role, ability: Ability) -> DesktopResult<bool> {
    let Some(index) = roles::action(role, object.states().await?, ability, &object.actions().await?) else {
        return Ok(false);
    };
    let object = on_own_connection(&object).await.unwrap_or(object);
    answer(object.proxy::<ActionProxy>().await?.do_action(index as i32)).await
}

/// The object on a connection of its own, where the app offers one. GTK 3 runs an action while it
/// serves the request, so one that waits for a dialog leaves that connection deaf, dialog and all.
async fn on_own_connection(object: &Object) -> Option<Object> {
    const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
    let app = Object::root(&object.bus, &object.owner);
    let address: String = app.call("Application", "GetApplicationBusAddress", &()).await.ok()?;
    // Other kinds of address reach the network, or run a program.
    let is_socket = address.starts_with("unix:") && !address.contains(';');
    let connecting = zbus::connection::Builder::address(is_socket.then_some(&*address)?).ok()?.build();
    let bus = tokio::time::timeout(CONNECT_TIMEOUT, connecting).await.ok()?.ok()?;
    Some(Object { bus, ..object.clone() })
}

async fn select(item: Object) -> DesktopResult<bool> {
    let index: i32 = item.call("Accessible", "GetIndexInParent", &()).await?;
    let mut list = item.parent().await?.ok_or(DesktopError::Gone)?;
    // Selecting in a combo box's own menu would only highlight the option.
    if list.role().await? == Role::Menu {
        list = list.parent().await?.ok_or(DesktopError::Gone)?;
    }
    let selection: SelectionProxy = list.proxy().await?;
    let is_table = list.interfaces().await?.has("Table");
    if is_table || list.states().await?.has(State::Multiselectable) {
        optional(answer(selection.clear_selection()).await)?;
    }
    if is_table && item.role().await? == Role::TableCell {
        let table: TableProxy = list.proxy().await?;
        return answer(table.add_row_selection(answer(table.get_row_at_index(index)).await?)).await;
    }
    answer(selection.select_child(index)).await
}

async fn set_number(object: Object, text: &str) -> DesktopResult<bool> {
    let value: ValueProxy = object.proxy().await?;
    let (least, limit) = (answer(value.minimum_value()).await?, answer(value.maximum_value()).await?);
    let number = text.trim().parse().ok().filter(|number| (least..=limit).contains(number));
    let number =
        number.ok_or_else(|| DesktopError::Invalid(format!("It takes a number from {least} to {limit}")))?;
    answer(value.set_current_value(number)).await.map(|()| true)
}
