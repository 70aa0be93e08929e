//! The demo's shop. It keeps nothing and sells nothing.

use std::collections::HashMap;

use axum::Router;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::{get, post};
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub struct Good {
    pub name: &'static str,
    euros: u32,
    about: &'static str,
    /// The hue of its picture, and its outline in a box of 100 by 100.
    drawing: (u16, &'static str),
}

pub const GOODS: [Good; 6] = [
    Good {
        name: "Desk lamp",
        euros: 64,
        about: "An oak stem under a linen shade, with a warm and dimmable light.",
        drawing: (38, "M38 18h24l12 30H26zM47 48h6v28h-6zM34 76h32v6H34z"),
    },
    Good {
        name: "Morning mug",
        euros: 14,
        about: "Glazed stoneware that holds 350 ml and keeps it hot.",
        drawing: (
            200,
            "M26 30h38v8h6a13 13 0 0 1 0 26h-6v2q0 10-10 10H36q-10 0-10-10zM64 44v14h6a7 7 0 0 0 0-14z",
        ),
    },
    Good {
        name: "Low stool",
        euros: 89,
        about: "Solid oak, joined without a single screw.",
        drawing: (18, "M24 28h52v10H24zM31 38h7l-6 42h-7zM62 38h7l6 42h-7zM32 58h36v5H32z"),
    },
    Good {
        name: "Tall vase",
        euros: 32,
        about: "Matt stoneware for one branch or a whole bunch.",
        drawing: (150, "M41 18h18q-5 16 5 28t-4 36H40q-14-24-4-36t5-28z"),
    },
    Good {
        name: "Market bag",
        euros: 22,
        about: "Heavy linen with handles that fit over a shoulder.",
        drawing: (340, "M26 40h10v-8a14 14 0 0 1 28 0v8h10l4 42H22zM41 32v8h18v-8a9 9 0 0 0-18 0z"),
    },
    Good {
        name: "Deep bowl",
        euros: 18,
        about: "Speckled stoneware for soup, noodles or fruit.",
        drawing: (260, "M18 40h64q0 24-21 30v5H39v-5Q18 64 18 40z"),
    },
];

type Page = Result<Html<String>, StatusCode>;

pub fn routes() -> Router {
    Router::new()
        .route("/", get(shelves))
        .route("/goods/{number}", get(details))
        .route("/checkout/{number}", get(checkout))
        .route("/orders/{number}", post(thanks).get(thanks))
}

fn good(number: usize) -> Result<&'static Good, StatusCode> {
    GOODS.get(number).ok_or(StatusCode::NOT_FOUND)
}

fn page(title: &str, search: &str, content: Markup) -> Page {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            link rel="icon" href="data:,";
            title { (title) " · Demo Goods" }
            style { (PreEscaped(include_str!("shop.css"))) }
            header {
                a href="/" { "Demo Goods" }
                form action="/" { input type="search" name="q" aria-label="Search" placeholder="Search" value=(search); }
            }
            main { (content) }
        }
    };
    Ok(Html(page.into_string()))
}

fn picture(good: &Good) -> Markup {
    let (hue, outline) = good.drawing;
    html! {
        svg viewBox="0 0 100 100" aria-hidden="true" style=(format!("--hue: {hue}")) { path d=(outline) {} }
    }
}

async fn shelves(Query(query): Query<HashMap<String, String>>) -> Page {
    let search = query.get("q").map_or("", String::as_str);
    let fits =
        |good: &Good| format!("{} {}", good.name, good.about).to_lowercase().contains(&search.to_lowercase());
    let title =
        if search.is_empty() { "Things for the home".to_owned() } else { format!("Results for {search}") };
    let content = html! {
        h1 { (title) }
        div.shelves {
            @for (number, good) in GOODS.iter().enumerate().filter(|(_, good)| fits(good)) {
                a href={ "/goods/" (number) } { (picture(good)) b { (good.name) } " " span { "€" (good.euros) } }
            }
        }
        @if !GOODS.iter().any(fits) { p { "Nothing matches." } }
    };
    page(&title, search, content)
}

fn beside(good: &Good, title: &str, content: Markup) -> Page {
    page(title, "", html! { div.beside { (picture(good)) div { h1 { (title) } (content) } } })
}

async fn details(Path(number): Path<usize>) -> Page {
    let good = good(number)?;
    let content = html! {
        p { (good.about) }
        p.price { "€" (good.euros) }
        a.button href={ "/checkout/" (number) } { "Buy now" }
    };
    beside(good, good.name, content)
}

async fn checkout(Path(number): Path<usize>) -> Page {
    let good = good(number)?;
    let content = html! {
        form method="post" action={ "/orders/" (number) } {
            label { "Item" input name="item" readonly value={ (good.name) ", €" (good.euros) }; }
            label { "Deliver to" input name="name" required; }
            label { "Street" input name="street" required; }
            label { "Shipping" select name="shipping" { option { "Standard" } option { "Express" } } }
            button.button { "Place order" }
        }
    };
    beside(good, "Checkout", content)
}

async fn thanks(Path(number): Path<usize>) -> Page {
    let good = good(number)?;
    beside(
        good,
        "Thank you",
        html! { p { "Your order is in: " (good.name) ". This is a demo, so nothing is charged or sent." } },
    )
}
