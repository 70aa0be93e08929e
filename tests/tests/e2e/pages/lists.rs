use tabherd_tests::Tester;

use super::{outline, select};

#[tokio::test]
async fn native_lists_take_labels_and_values() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<select multiple aria-label=Sizes><option>Small<option disabled>Medium<option value=l>Large</select>
            <select aria-label=Stuck onchange=selectedIndex=0><option>One<option>Two</select>
            <input aria-label=City list=cities><datalist id=cities><option>Rome</datalist>",
        )
        .await;
    let sizes = page.ref_of("Sizes");
    select(&agent, &sizes, &["small", "l"]).await.shows("Small, Large");
    select(&agent, &sizes, &["Medium"]).await.refused("disabled");
    select(&agent, &sizes, &["Huge"]).await.refused("invalid_argument").shows("Small | Medium | Large");
    select(&agent, &page.ref_of("Stuck"), &["Two"]).await.refused("invalid_argument");
    select(&agent, &page.ref_of("City"), &["Rome"]).await.ok().shows(": Rome");
}

#[tokio::test]
async fn a_drawn_list_is_one_line_and_opens_by_itself() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<div onclick=list.hidden=false><span id=chosen>Chile</span>
            <span style=opacity:0><input role=combobox aria-label=Country aria-controls=list readonly></span></div>
            <ul role=listbox id=list hidden onclick=chosen.textContent=event.target.textContent;hidden=true>
            <li role=option>Chile<li role=option>Kenya</ul>",
        )
        .await;
    assert_eq!(outline(&page), "- combobox \"Country\" [ref]: Chile\n");
    let chosen = select(&agent, &page.ref_of("Country"), &["Kenya"]).await;
    assert_eq!(outline(&chosen), "- combobox \"Country\" [ref]: Kenya\n");
}

#[tokio::test]
async fn a_search_without_a_match_leaves_the_old_choice() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<input role=combobox aria-label=Country aria-controls=found value=Peru onclick=found.hidden=false>
            <ul role=listbox id=found hidden><li role=option>Peru</ul>",
        )
        .await;
    select(&agent, &page.ref_of("Country"), &["Mars"])
        .await
        .refused("invalid_argument")
        .shows("It has: Peru");
    agent.snapshot().await.shows("]: Peru");
}

#[tokio::test]
async fn lists_that_are_always_open_take_choices() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<ul role=listbox aria-label=Tags aria-multiselectable=true onclick=event.target.ariaSelected=true>
            <li role=option>Red<li role=option>Blue</ul>
            <div role=radiogroup aria-label=Post><label><input type=radio value=air>By plane</label></div>",
        )
        .await;
    select(&agent, &page.ref_of("Tags"), &["Blue"]).await.ok().shows(r#""Blue" [selected]"#);
    select(&agent, &page.ref_of("Post"), &["air"]).await.ok().shows(r#""By plane" [checked]"#);
}

#[tokio::test]
async fn a_list_that_closes_without_taking_the_choice_is_an_error() {
    let agent = Tester::start().await;
    let page = agent
        .goto(
            "<div role=combobox aria-label=Size aria-controls=sizes onclick=sizes.hidden=false>None</div>
            <ul role=listbox id=sizes hidden onclick=hidden=true><li role=option>Large</ul>",
        )
        .await;
    select(&agent, &page.ref_of("Size"), &["Large"]).await.refused("invalid_argument");
}
