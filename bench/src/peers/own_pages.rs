//! The same steps on the benchmark's own pages: small, huge, and with a crowd of agents.

use futures::future::try_join_all;
use tabherd_tests::Site;

use super::bare::LOOK_AT_OWN_PAGES;
use super::client::{Answer, Client, Step};
use super::servers::Product;
use super::{Contest, Figures, clear_away, contestants};
use crate::measure::{Samples, shared_out_mib, timed};
use crate::{Outcome, pages};

const COLD: &str = "cold start to first page, ms";
const OPEN: &str = "open a small page, ms";
const CLICK: &str = "click, ms";
const FILL: &str = "fill, ms";
const SCREENSHOT: &str = "screenshot, ms";
const OPEN_HUGE: &str = "open a huge page, ms";
const CLICK_HUGE: &str = "click on it, ms";
const HUGE_TEXT: &str = "reply for the huge page, bytes";
const TEXT: &str = "replies for one booking, bytes";
const TOOLS: &str = "tool list, bytes";
const CROWD_TIME: &str = "crowd: time for each booking, ms";
const CROWD_MEMORY: &str = "crowd: memory, MiB (PSS)";
const ROWS: [&str; 12] = [
    COLD,
    OPEN,
    CLICK,
    FILL,
    SCREENSHOT,
    OPEN_HUGE,
    CLICK_HUGE,
    HUGE_TEXT,
    TEXT,
    TOOLS,
    CROWD_TIME,
    CROWD_MEMORY,
];

/// For the steps that take seconds.
const FEW_ROUNDS: usize = 3;

#[derive(clap::Args)]
pub struct Peers {
    #[command(flatten)]
    contest: Contest,
    /// Each quick step's time is the median of these
    #[arg(long, default_value_t = 15)]
    rounds: usize,
    /// Entries of five elements on the huge page
    #[arg(long, default_value_t = 4000)]
    entries: usize,
    /// Agents in the crowd
    #[arg(long, default_value_t = 16)]
    crowd: usize,
}

impl Peers {
    pub async fn run(self) {
        let site = Site::start().await;
        site.page_at("/rooms", &pages::booking());
        site.page_at("/glossary", &pages::glossary(self.entries));
        site.route("/booked", async |seen| {
            Site::html(&format!("<h1>Booked for {}.</h1>", seen.uri.query().unwrap_or("")))
        });

        let measure =
            async |product, figures: &mut Figures| self.measure(product, &site.origin(), figures).await;
        self.contest.run(&ROWS, &[], measure).await;
    }

    async fn measure(&self, product: Product, origin: &str, figures: &mut Figures) -> Outcome {
        let (rooms, mut starts) = (format!("{origin}/rooms"), Samples::default());
        for _ in 0..FEW_ROUNDS {
            let mut stage = self.contest.stage(product).await?;
            let first_page = async {
                let client = stage.start_one(LOOK_AT_OWN_PAGES).await?;
                client.take(Step::Open(&rooms), "Rooms").await.map(|_| client)
            };
            let _running = starts.time(first_page).await?;
            clear_away(&[]).await;
        }
        figures.insert(COLD, starts.median());

        let mut stage = self.contest.stage(product).await?;
        self.time_steps(&stage.start_one(LOOK_AT_OWN_PAGES).await?, origin, figures).await?;
        clear_away(&[]).await;
        if product != Product::BareCdp {
            let mut stage = self.contest.stage(product).await?;
            time_crowd(&stage.start_many(self.crowd).await?, &rooms, figures).await?;
            clear_away(&[]).await;
        }
        Ok(())
    }

    async fn time_steps(&self, client: &Client, origin: &str, figures: &mut Figures) -> Outcome {
        if let Some(bytes) = client.tool_list_bytes().await? {
            figures.insert(TOOLS, bytes as f64);
            figures.insert(TEXT, book(client, &format!("{origin}/rooms"), "Ada").await? as f64);
        }
        for (path, title, rounds, rows) in [
            ("rooms", "Rooms", self.rounds, [OPEN, CLICK]),
            ("glossary", "Term 0", FEW_ROUNDS, [OPEN_HUGE, CLICK_HUGE]),
        ] {
            let (mut page, mut opens, mut clicks) =
                (Answer::default(), Samples::default(), Samples::default());
            for round in 0..rounds {
                page =
                    opens.time(client.take(Step::Open(&format!("{origin}/{path}?{round}")), title)).await?;
            }
            figures.insert(rows[0], opens.median());
            let button = page.ref_of("button \"Count")?;
            for round in 0..rounds {
                clicks.time(client.take(Step::Click(button), &pages::counted(round))).await?;
            }
            figures.insert(rows[1], clicks.median());
            if rows[0] == OPEN {
                self.time_small_page(client, &page, figures).await?;
            } else if figures.contains_key(TOOLS) {
                figures.insert(HUGE_TEXT, page.text.len() as f64);
            }
        }
        Ok(())
    }

    async fn time_small_page(&self, client: &Client, page: &Answer, figures: &mut Figures) -> Outcome {
        let (field, mut fills, mut shots) =
            (page.ref_of("textbox \"Guest")?, Samples::default(), Samples::default());
        for guest in (0..self.rounds).map(|round| format!("Grace{round}")) {
            fills.time(client.take(Step::Fill(field, &guest), &guest)).await?;
        }
        for _ in 0..self.rounds {
            if !shots.time(client.take(Step::Screenshot, "")).await?.has_picture {
                return Err("a screenshot had no picture".into());
            }
        }
        figures.extend([(FILL, fills.median()), (SCREENSHOT, shots.median())]);
        Ok(())
    }
}

async fn time_crowd(clients: &[Client], rooms: &str, figures: &mut Figures) -> Outcome {
    for client in clients {
        book(client, rooms, "Ada").await?;
    }
    let bookings = clients.iter().enumerate().map(async |(number, client)| {
        for round in 0..FEW_ROUNDS {
            book(client, rooms, &format!("Guest{number}x{round}")).await?;
        }
        Outcome::Ok(())
    });
    let (booked, took) = timed(try_join_all(bookings)).await;
    booked?;
    figures.insert(CROWD_TIME, took / (clients.len() * FEW_ROUNDS) as f64);
    figures.insert(CROWD_MEMORY, shared_out_mib(&contestants(&[])));
    Ok(())
}

/// Opens the page, clicks, fills and submits. Gives the bytes of all the replies.
async fn book(client: &Client, rooms: &str, guest: &str) -> Outcome<usize> {
    let page = client.take(Step::Open(rooms), "Rooms").await?;
    let mut bytes = page.text.len();
    for (step, shown) in [
        (Step::Click(page.ref_of("button \"Count")?), pages::counted(0)),
        (Step::Fill(page.ref_of("textbox \"Guest")?, guest), guest.to_owned()),
        (Step::Click(page.ref_of("button \"Next")?), format!("Booked for guest={guest}.")),
    ] {
        bytes += client.take(step, &shown).await?.text.len();
    }
    Ok(bytes)
}
