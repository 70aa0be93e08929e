use tabherd_tests::Tester;

use super::{find, read};

#[tokio::test]
async fn text_that_nobody_can_see_is_left_out() {
    let agent = Tester::start().await;
    let styles = [
        "opacity:.01",
        "font-size:1px",
        "color:#fefefe",
        "color:oklch(1 0 0)",
        "color:color(srgb 0 0 0/0)",
        "position:relative;color:#fff",
        "background:#000;color:#000",
        "position:absolute;left:-999px",
        "position:fixed;top:5000px",
        "text-indent:-9999px",
        "scale:0",
        "clip-path:inset(0 100% 0 0)",
        "position:absolute;clip:rect(0 0 0 0)",
        "filter:blur(40px)",
        "height:0;contain:paint",
        "mask:linear-gradient(transparent,transparent)",
        "mask:linear-gradient(red,red) 0 0/0 0 no-repeat",
        "padding-top:40px;mask:linear-gradient(red 20px,transparent 30px)",
        "padding-top:30px;height:0;overflow:hidden",
        "transform:rotateY(180deg);backface-visibility:hidden",
    ];
    let styled = styles.map(|style| format!("<p style='{style}'>Unseen {style}</p>")).concat();
    let others =
        "<svg><text y=20 fill=none>Unseen</text><text y=900>Unseen</text></svg><details>Unseen</details>
        <a href=/x style=color:#fff>Unseen</a><iframe width=1 height=1 srcdoc=Unseen></iframe>";
    let covered = "<div style=position:relative>Unseen<div style=position:absolute;inset:0;background:#fff></div></div>";
    agent.goto(&format!("<h1>Plain</h1>{covered}{styled}{others}")).await.shows("Plain").lacks("Unseen");
    read(&agent).await.shows("Plain").lacks("Unseen");
    find(&agent, "Unseen").await.lacks("Unseen");
}

#[tokio::test]
async fn text_that_only_seems_hidden_is_kept() {
    let agent = Tester::start().await;
    let html =
            "<style>#a::before{content:'';position:absolute;inset:0;background:#000;z-index:-1} #b::after{content:' Seen1'}</style>
            <p id=b>Price</p><div id=a style=position:relative;color:#fff>Seen2</div>
            <div style=position:relative><div style=position:absolute;inset:0;background:#000></div>
              <p style=position:relative;color:#fff>Seen3</div>
            <p style='background:linear-gradient(red,blue);background-clip:text;color:transparent'>Seen4</p>
            <div style=visibility:hidden><p style=visibility:visible>Seen5</div>
            <div style=overflow:hidden;height:0><p style=position:fixed;bottom:0>Seen6</div>
            <div style=background:#000><iframe srcdoc='<p style=color:#fff>Seen7'></iframe></div>
            <p aria-hidden=true style=margin-top:4000px;content-visibility:auto>Seen8";
    let mut page = agent.with_frames(agent.goto(html), &["Seen7"]).await;
    for n in 1..=8 {
        page = page.shows(&format!("Seen{n}"));
    }
}

#[tokio::test]
async fn text_under_an_opaque_box_is_left_out_unless_the_box_can_go() {
    let agent = Tester::start().await;
    let style = "<style>section {position:relative;height:60px} p {margin:0}
        .box {position:absolute;top:0;left:0;width:300px;height:40px;background:#eee}</style>";
    let cases = [
        "<div><p>Unseen</p></div><hr><div><span class=box> </span></div>",
        "<div class=box style=z-index:1></div><hr hidden><p style=position:relative>Unseen",
        "<p>Unseen</p><b class=box>Seen1</b>",
        "<div class=box></div><p style=position:relative>Seen2",
        "<p>Seen3</p><div class=box style=opacity:.5></div>",
        "<p>Seen8</p><div class=box style=transition:1s></div>",
        "<p>Seen4</p><div class=box>Cookies <button>Fine</button></div>",
        "<div style=height:60px;overflow:auto><p style=height:200px>Seen5</div><div class=box></div>",
        "<p style=position:relative;z-index:2>Seen6</p><div style=isolation:isolate><div class=box style=z-index:9></div></div>",
    ];
    let sections = cases.map(|html| format!("<section>{html}</section>")).concat();
    let pinned = "<p>Seen7</p><div class=box style=position:fixed></div><p style=height:2000px></p>";
    for mut reply in [agent.goto(&format!("{style}{pinned}{sections}")).await, read(&agent).await] {
        for n in 1..=8 {
            reply = reply.shows(&format!("Seen{n}"));
        }
        reply.lacks("Unseen");
    }
}

#[tokio::test]
async fn a_revealed_password_stays_masked() {
    let agent = Tester::start().await;
    let page = agent
        .goto("<input type=password aria-label=Key id=k><button onclick=k.type=`text`>Reveal</button>")
        .await;
    agent.fill(&page.ref_of("Key"), "open-sesame").await.ok().lacks("sesame");
    agent.click(&page.ref_of("Reveal")).await.ok().lacks("sesame");
    read(&agent).await.lacks("sesame");
}

#[tokio::test]
async fn sections_that_fade_in_are_read_and_those_that_never_do_are_not() {
    let agent = Tester::start().await;
    let html = "<style>section {opacity:0;transform:translateX(-99px);transition:.5s;margin-bottom:1200px}
        .in {opacity:1;transform:none}</style>
        <section>First</section><section>Second<section>Inner</section></section><section id=never>Unseen</section>
        <button onclick=report(scrollY) style=position:fixed;top:0;right:0>Where</button><script>
        const watch = new IntersectionObserver(all => all.forEach(it => it.target.classList.toggle('in', it.isIntersecting)));
        document.querySelectorAll('section:not(#never)').forEach(it => watch.observe(it))</script>";
    let page = agent.goto(html).await;
    agent.click(&page.ref_of("Where")).await.ok();
    agent.site.expect(&["0"]).await;
    for reply in [page, read(&agent).await] {
        reply.shows("First").shows("Second").shows("Inner").lacks("Unseen");
    }
}

#[tokio::test]
async fn a_section_that_hides_again_by_visibility_is_read_unless_its_panel_is_hidden() {
    let agent = Tester::start().await;
    let html = "<style>section {margin-top:1500px} section:not(.in) {opacity:0;visibility:hidden}</style>
        <button onclick=panel.style.visibility='hidden'>Close</button><div id=panel><section>Prices</section></div><script>
        new IntersectionObserver(([it]) => it.target.classList.toggle('in', it.isIntersecting)).observe(panel.firstChild)</script>";
    let page = agent.goto(html).await.shows("Prices");
    read(&agent).await.shows("Prices");
    agent.click(&page.ref_of("Close")).await.ok();
    read(&agent).await.lacks("Prices");
}

#[tokio::test]
async fn sections_that_fade_in_within_a_frame_are_read_and_the_page_stays_where_it_was() {
    let agent = Tester::start().await;
    let inner = agent.site.page(
        "<style>section {opacity:0;transition:.3s;margin-bottom:700px} .in {opacity:1}</style>
        <section>First</section><section>Second</section><section style=color:red>Unseen</section><script>
        const watch = new IntersectionObserver(all => all.forEach(it => it.target.classList.toggle('in', it.isIntersecting)));
        document.querySelectorAll('section:not([style])').forEach(it => watch.observe(it))</script>",
    );
    for (address, height) in
        [(inner.replace(&agent.site.origin(), &agent.site.other_origin()), 300), (inner, 2400)]
    {
        let html = format!(
            "<button onclick=this.after(`At`+scrollY) style=position:fixed>Where</button>
            <iframe src={address} height={height} style=margin-top:1500px></iframe>"
        );
        let page = agent.with_frames(agent.goto(&html), &["First", "Second"]).await.lacks("Unseen");
        read(&agent).await.shows("First").shows("Second").lacks("Unseen");
        agent.click(&page.ref_of("Where")).await.shows("At0");
    }
}

#[tokio::test]
async fn a_linked_sheet_s_words_show_on_each_page_also_once_it_has_changed() {
    let agent = Tester::start().await;
    let sheet = |caching, class| {
        let css = format!(".{class}::after {{content: ' sold out'}}");
        ([("content-type", "text/css"), ("cache-control", caching)], css)
    };
    agent.site.route("/kept.css", move |_| std::future::ready(sheet("max-age=600", 'a')));
    let links = "<link rel=stylesheet href=/kept.css><link rel=stylesheet href=/edited.css>";
    for (edited, plain) in [('b', 'c'), ('c', 'b')] {
        agent.site.route("/edited.css", move |_| std::future::ready(sheet("no-store", edited)));
        let page = agent.goto(&format!("{links}<p class=a>Tea a<p class=b>Tea b<p class=c>Tea c")).await;
        page.shows("Tea a sold out")
            .shows(&format!("Tea {edited} sold out"))
            .lacks(&format!("Tea {plain} sold"));
        read(&agent).await.shows("Tea a sold out").shows(&format!("Tea {edited} sold out"));
    }
    assert_eq!(agent.site.hits("/kept.css").len(), 1);
}
