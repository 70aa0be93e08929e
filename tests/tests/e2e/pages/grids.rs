use tabherd_tests::Tester;

use super::{outline, read};

fn row(attributes: &str, cells: &[(usize, &str)]) -> String {
    let cell =
        |(column, text): &(usize, &str)| format!("<div role=gridcell aria-colindex={column}>{text}</div>");
    format!("<div role=row {attributes}>{}</div>", cells.iter().map(cell).collect::<String>())
}

#[tokio::test]
async fn a_grid_goes_by_its_indexes_and_says_its_size() {
    let agent = Tester::start().await;
    let header =
        row("aria-rowindex=1", &[(1, "Name"), (2, "Team"), (3, "City")]).replace("gridcell", "columnheader");
    let rows = [
        row("aria-rowindex=3", &[(3, "Oslo")]),
        row("aria-rowindex=2", &[(3, "Lagos"), (2, "Red")]),
        row("aria-rowindex=3", &[(1, "Bob")]),
        row("aria-rowindex=2", &[(1, "Ada")]),
    ];
    let page =
        agent.goto(&format!("<div role=grid aria-rowcount=41>{header}{}</div><p>End", rows.concat())).await;
    assert_eq!(
        outline(&page),
        "- grid [rows=40]\n  - row: Name | Team | City\n  - row: Ada | Red | Lagos\n  - row: Bob |  | Oslo\n- text: End\n"
    );
    let table = read(&agent).await.shows("2 of 40 rows");
    assert_eq!(
        outline(&table).trim_end(),
        "Table: 40 rows\n\n| Name | Team | City |\n| --- | --- | --- |\n| Ada | Red | Lagos |\n| Bob |  | Oslo |\n\nEnd"
    );
}

#[tokio::test]
async fn a_grid_without_indexes_goes_by_position() {
    let agent = Tester::start().await;
    let pane = |left: u32, rows: [(u32, &str); 2]| {
        let row = |(top, text)| format!("<div role=row style=top:{top}px><div role=cell>{text}</div></div>");
        format!("<div style=left:{left}px>{}</div>", rows.map(row).concat())
    };
    let panes = pane(100, [(30, "Oslo"), (0, "Lagos")]) + &pane(0, [(0, "Ada"), (30, "Bob")]);
    let style = "<style>[style]{position:absolute;top:0;width:90px}</style>";
    let page =
        agent.goto(&format!("{style}<div role=table style=width:200px;height:60px>{panes}</div>")).await;
    assert_eq!(outline(&page), "- table\n  - row: Ada | Lagos\n  - row: Bob | Oslo\n");
    read(&agent).await.shows("| Ada | Lagos |\n| Bob | Oslo |");
}

#[tokio::test]
async fn a_pinned_button_belongs_to_its_whole_row() {
    let agent = Tester::start().await;
    let rows = row("aria-rowindex=1", &[(1, "<b id=who>Ada</b>")])
        + &row("aria-rowindex=1", &[(2, "<button onclick=report(who.textContent)>Open</button>")]);
    let sort = "<button onclick=who.textContent=`Bob`>Sort</button>";
    let page = agent.goto(&format!("{sort}<div role=grid>{rows}</div>")).await;
    agent.click(&page.ref_of("Sort")).await.ok();
    agent.click(&page.ref_of("Open")).await.refused("stale_ref");
}

#[tokio::test]
async fn a_tree_grid_shows_its_levels() {
    let agent = Tester::start().await;
    let rows = row("aria-level=1", &[(1, "Docs")]) + &row("aria-level=2", &[(1, "Plan")]);
    agent.goto(&format!("<div role=treegrid>{rows}</div>")).await.shows("row [level=2]: Plan");
    read(&agent).await.shows("| Docs |\n| › Plan |");
}

#[tokio::test]
async fn a_row_that_holds_a_grid_is_no_header() {
    let agent = Tester::start().await;
    let header = |name| row("", &[(1, name)]).replace("gridcell", "columnheader");
    let inner = format!("<div role=grid>{}{}</div>", header("Part"), row("", &[(1, "Bolt")]));
    let rows = ["Ada", &inner, "Bob"].map(|text| row("", &[(1, text)])).concat();
    let page = agent.goto(&format!("<div role=grid>{}{rows}</div>", header("Name"))).await;
    for text in [page, read(&agent).await].map(|reply| outline(&reply)) {
        let places = ["Name", "Ada", "Bolt", "Bob"].map(|word| text.find(word));
        assert!(places[0].is_some() && places.is_sorted(), "{text}");
    }
}

#[tokio::test]
async fn a_grid_in_a_collapsed_panel_is_not_read() {
    let agent = Tester::start().await;
    let panel = |height: u32, role: &str, text: &str| {
        let row = row("", &[(1, text)]);
        format!("<div style=height:{height}px;overflow:hidden><div role={role}>{row}</div></div>")
    };
    agent
        .goto(&[panel(0, "grid", "Folded"), panel(0, "table", "Folded"), panel(40, "grid", "Open")].concat())
        .await;
    read(&agent).await.shows("| Open |").lacks("Folded");
}

#[tokio::test]
async fn a_detail_beside_a_row_s_cells_is_read_below_that_row() {
    let agent = Tester::start().await;
    let grid = format!("<div role=grid>{}</div>", row("", &[(1, "Bolt"), (2, "7")]));
    let master = |name, detail: &str| format!("<div role=row><div role=gridcell>{name}</div>{detail}</div>");
    let rows = [
        master("Ada", &format!("<div><p>Parts</p>{grid}</div>")),
        master("Bob", "<table><tr><td>Nut<td>8</table>"),
        format!("<div role=row>{}</div>", grid.replace("Bolt", "Pin")),
        master("Cy", ""),
    ];
    agent.goto(&format!("<div role=grid>{}</div>", rows.concat())).await.shows("Bolt").shows("Nut");
    let text = outline(&read(&agent).await);
    let places =
        ["| Ada |\n", "Parts", "| Bolt | 7 |", "| Bob |\n", "| Nut | 8 |", "\n| Pin | 7 |", "| Cy |"];
    let places = places.map(|part| text.find(part));
    assert!(places[0].is_some() && places.is_sorted(), "{text}");
}

#[tokio::test]
async fn rows_that_a_panel_cuts_off_are_read_only_if_it_scrolls() {
    let agent = Tester::start().await;
    let rows = ["Ada", "Bob", "Cy"].map(|name| row("style=height:30px", &[(1, name)])).concat();
    let panel = |overflow| {
        format!(
            "<div style=height:60px;overflow:{overflow}><div role=grid aria-rowcount=3>{rows}</div></div>"
        )
    };
    agent.goto(&panel("hidden")).await.lacks("Cy");
    read(&agent).await.shows("| Bob |").lacks("Cy");
    agent.goto(&panel("auto")).await;
    read(&agent).await.shows("| Cy |");
}
