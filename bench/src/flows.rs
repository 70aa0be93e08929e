//! Look-ups in Datasette by a flow: whether they are right, what they cost beside their bare calls, and whether
//! memory grows with the rows.

use std::fs;
use std::process::{ExitCode, Stdio};
use std::sync::Mutex;

use serde_json::{Value, json};
use tabherd_tests::{Daemon, Model, Move};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::Instant;

use crate::Outcome;
use crate::apps::App;
use crate::measure::{Samples, print_figure, print_heads, print_row, resident_mib, shared_out_mib};

const MAX_COST_RATIO: f64 = 1.2;
/// The first ship. Those before it have numbers that stand on any page.
const FIRST: usize = 101;

#[derive(clap::Args)]
pub struct Flows {
    /// Look-ups that are timed, one at a time
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(2..))]
    look_ups: u32,
    /// Rows over which memory is watched, four at a time. Each opens its record by address
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(10..))]
    rows: u32,
}

/// What one `tabherd run --each` came to.
#[derive(Default)]
struct Batch {
    right: usize,
    with_model: usize,
    /// From one row's end to the next's.
    intervals: Samples,
    /// The daemon's, the command's and the browser's, after each tenth of the rows.
    memory: Vec<[f64; 3]>,
}

impl Flows {
    pub async fn run(self) -> Outcome<ExitCode> {
        let (look_ups, rows) = (self.look_ups as usize, self.rows as usize);
        let (app, model) = (App::datasette(FIRST + look_ups.max(rows)).await?, clerk().await);
        let daemon = model.daemon().await;
        let timed =
            run_batch(&daemon, &app, ("search", "${ship}", &start_address(&app)), look_ups, 1).await?;
        let bare = time_bare_calls(&daemon, &app, look_ups).await;
        let ratio = timed.intervals.median() / bare.median();
        print_figure("look-ups that were right", timed.right as f64, &format!("of {look_ups}"));
        print_figure("look-ups that asked the model", timed.with_model as f64, "");
        timed.intervals.print("a replayed row");
        bare.print("its tool calls, over MCP");
        print_figure("the ratio", ratio, &format!("of at most {MAX_COST_RATIO}"));

        let record = format!("{}/port/ships/${{id}}", app.origin);
        let long = run_batch(&daemon, &app, ("record", "Ship ${id}", &record), rows, 4).await?;
        print_figure("rows that were right", long.right as f64, &format!("of {rows}"));
        print_figure("rows that asked the model", long.with_model as f64, "");
        let tenths = [1, 5, 9];
        print_heads(tenths.map(|tenth| format!("after {}", rows / 10 * tenth)));
        for (at, gauge) in
            ["daemon, MiB resident", "command, MiB resident", "browser, MiB (PSS)"].iter().enumerate()
        {
            print_row(gauge, tenths.map(|tenth| long.memory.get(tenth - 1).map_or(f64::NAN, |it| it[at])));
        }
        let holds = (timed.right, timed.with_model, long.right, long.with_model) == (look_ups, 1, rows, 1)
            && ratio <= MAX_COST_RATIO;
        Ok(if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn start_address(app: &App) -> String {
    format!("{}/port/ships?_size=5", app.origin)
}

/// Filters the table by the name in its goal, unless it starts on that record, and reads that row.
async fn clerk() -> Model {
    let start = Mutex::new(None);
    Model::start(move |turn, last| {
        let mut start = start.lock().unwrap();
        start.take_if(|_| turn == 0);
        let start = start.get_or_insert(last.clone());
        let name = start.text.split('"').nth(1).unwrap_or_default();
        match (turn, start.text.contains("combobox")) {
            (0, true) => {
                Move::call("browser_select", json!({"ref": start.refs_of("combobox")[0], "values": ["name"]}))
            }
            (1, true) => Move::call(
                "browser_fill",
                json!({"ref": start.refs_of("textbox")[0], "text": name, "submit": true}),
            ),
            _ => {
                let cell = last.text.split(&format!("{name} | ")).nth(1).and_then(|rest| rest.lines().next());
                let tons = cell.and_then(|cell| cell.parse::<u32>().ok());
                Move::call("finish", json!({"success": true, "summary": "Done", "result": {"tons": tons}}))
            }
        }
    })
    .await
}

async fn run_batch(
    daemon: &Daemon,
    app: &App,
    (flow, ship, start): (&str, &str, &str),
    rows: usize,
    jobs: usize,
) -> Outcome<Batch> {
    let file = daemon.scratch().join("ships.csv");
    fs::write(
        &file,
        (FIRST..FIRST + rows).fold("ship,id\n".to_owned(), |all, id| all + &format!("Ship {id},{id}\n")),
    )?;
    let goal = format!("How many tons has \"{ship}\"?");
    let mut command = daemon.command(&["run", &goal, "--flow", flow, "--json"]);
    command.args(["--site", &app.origin, "--url", start, "--jobs", &jobs.to_string()]);
    let mut process =
        command.arg("--each").arg(&file).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut lines = BufReader::new(process.stdout.take().ok_or("it has no stdout")?).lines();
    let (mut batch, mut ended, mut last) = (Batch::default(), 0, Instant::now());
    while let Some(line) = lines.next_line().await? {
        let run = serde_json::from_str::<Value>(&line)?["run"].take();
        let id: usize = run["vars"]["id"].as_str().unwrap_or_default().parse()?;
        batch.right += usize::from(run["result"]["tons"] == id * 37 % 900);
        match run["steps"] == 0 {
            true => batch.intervals.0.push(last.elapsed().as_secs_f64() * 1000.0),
            false => batch.with_model += 1,
        }
        (ended, last) = (ended + 1, Instant::now());
        if jobs > 1 && ended % (rows / 10) == 0 {
            let command = process.id().map_or(f64::NAN, resident_mib);
            batch.memory.push([resident_mib(daemon.pid()), command, shared_out_mib(&daemon.processes())]);
        }
    }
    process.wait().await?;
    Ok(batch)
}

/// The calls that the model made, by a program that knows them.
async fn time_bare_calls(daemon: &Daemon, app: &App, rounds: usize) -> Samples {
    let agent = daemon.stdio_agent(&["--site", &app.origin]).await;
    let samples = Samples::of(rounds, async |round| {
        let (page, name) =
            (agent.navigate(&start_address(app)).await.ok(), format!("Ship {}", FIRST + round));
        agent
            .call("browser_select", json!({"ref": page.refs_of("combobox")[0], "values": ["name"]}))
            .await
            .ok();
        let fill = json!({"ref": page.refs_of("textbox")[0], "text": name, "submit": true});
        agent.call("browser_fill", fill).await.shows(&format!("{name} | "));
    })
    .await;
    agent.close().await;
    samples
}
