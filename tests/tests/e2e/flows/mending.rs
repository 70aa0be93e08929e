use super::*;

#[tokio::test]
async fn a_renamed_field_and_a_renamed_label_each_cost_the_model_once() {
    let (site, model) = (shop().await, clerk().await);
    let daemon = model.daemon().await;
    run(&daemon, &site, LOOK_UP, "washer", GRANTED).await;
    set_timeout(&daemon, "price", "1ms");
    site.page_at("/", &SEARCH.replace("Part", "Article"));
    list_parts(&site, "Cost");
    let mended = run(&daemon, &site, LOOK_UP, "nut", GRANTED).await;
    assert_eq!(
        (&mended["flow"]["status"], &mended["result"]),
        (&json!("mended"), &json!({"price": 3.5})),
        "{mended}"
    );
    assert!(mended["flow"]["notes"][0].as_str().unwrap().contains("Article"), "{mended}");
    let next = run(&daemon, &site, LOOK_UP, "rivet", &[GRANTED, &["--no-model"]].concat()).await;
    assert_eq!(next["result"], json!({"price": 5.5}), "{next}");
    assert_eq!(site.hits("/part").len(), 3);
}

#[tokio::test]
async fn a_repair_orders_once_and_cannot_press_what_was_pressed() {
    let (site, model) = (shop().await, clerk().await);
    let daemon = model.daemon().await;
    run(&daemon, &site, ORDER, "bolt", LOCAL).await;
    set_timeout(&daemon, "order", "1ms");
    site.page_at("/form", &FORM.replace(">Order<", ">Buy<"));
    assert_eq!(run(&daemon, &site, ORDER, "nut", LOCAL).await["flow"]["status"], "mended");
    assert_eq!(run(&daemon, &site, ORDER, "pin", &[LOCAL, &["--no-model"]].concat()).await["status"], "done");

    site.page_at("/order", &FORM.replace(">Order<", ">Buy<"));
    let steps = "{ fill = 'Part', with = '${part}' }, { click = 'button Buy' }, { click = 'button Receipt' }";
    fs::write(file_of(&daemon, "order"), format!("timeout = '1ms'\nsteps = [{steps}]")).unwrap();
    assert_eq!(run(&daemon, &site, ORDER, "cog", LOCAL).await["status"], "failed");
    assert_eq!(orders(&site), ["bolt", "nut", "pin", "cog"]);

    // Its button has another name, and comes before its field.
    site.page_at(
        "/order",
        "<form method=post action=/order><button>Again</button><input name=q aria-label=Part></form>",
    );
    let steps = steps.replace("click = 'button Buy'", "press = 'Enter'");
    fs::write(file_of(&daemon, "order"), format!("timeout = '1ms'\nsteps = [{steps}]")).unwrap();
    assert_eq!(run(&daemon, &site, ORDER, "lid", LOCAL).await["status"], "failed");
    assert_eq!(orders(&site), ["bolt", "nut", "pin", "cog", "lid"]);
}

#[tokio::test]
async fn a_link_before_the_step_that_fails_may_have_acted() {
    let (daemon, site) = (Daemon::start().await, shop().await);
    site.page_at("/form", "<a href=/>Next one</a>");
    write_flow(&daemon, "order", "steps = [{ click = 'link \"Next one\"' }, { click = 'button Buy' }]");
    set_timeout(&daemon, "order", "1ms");
    let stopped = run(&daemon, &site, ORDER, "nut", &[LOCAL, &["--no-model"]].concat()).await;
    assert_eq!(
        (&stopped["status"], &stopped["flow"]["acted"]),
        (&json!("failed"), &json!(true)),
        "{stopped}"
    );
}
