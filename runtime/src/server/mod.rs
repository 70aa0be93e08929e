//! `tabherd serve`: starts the daemon, assembles its routes and stops it. All of it runs on one thread,
//! since the work is in the browsers.

mod factory;
mod guard;
mod logging;
mod node_api;
mod rotation;
mod routing;
mod stderr;

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, ensure};
use axum::extract::Request;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tabherd_actors::ledger::LedgeredStore;
use tabherd_actors::settings::file;
use tabherd_client::home::{DaemonInfo, Home};
use tabherd_client::launch::READY;
use tabherd_config::Scrubber;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tower_service::Service;

use self::factory::{Backend, DaemonFactory};
pub use self::logging::LogFormat;
use crate::daemon::Daemon;
use crate::{api, cluster, console, mcp, storage};

const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 7420);
/// How long calls get to finish at shutdown. Docker kills after 10 s, and the actors need some of that.
const CALLS_GRACE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Options {
    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value_t = DEFAULT_ADDRESS, value_parser = socket_address)]
    listen: SocketAddr,
    /// A name by which clients reach the daemon, besides localhost and IP addresses (repeatable)
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// How to write the log on stderr; the log file is always JSON
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    log_format: LogFormat,
    /// For a daemon that another command starts: no terminal, and any port that is free.
    #[arg(long, hide = true)]
    detached: bool,
    #[arg(skip)]
    quiet: bool,
}

impl Options {
    /// Keeps the log off the terminal.
    pub fn quietly(self) -> Self {
        Self { quiet: true, ..self }
    }
}

fn socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    let text =
        text.strip_prefix("localhost:").map_or_else(|| text.to_owned(), |port| format!("127.0.0.1:{port}"));
    text.parse().map_err(|_| "expected an IP address and a port, such as 127.0.0.1:7420")
}

pub async fn serve(home: Home, options: Options) -> Result<()> {
    let detached = options.detached;
    let served = run(home, options).await;
    if let (Err(error), true) = (&served, detached) {
        report_to_launcher(&format!("{error:#}"));
    }
    if !logging::drain() && served.is_err() {
        // Printing the error would wait for ever.
        std::process::exit(1);
    }
    served
}

fn report_to_launcher(news: &str) {
    // The starter may have left, which is no reason to stop.
    let _ = writeln!(std::io::stdout(), "{}", news.replace('\n', " "));
}

async fn run(home: Home, options: Options) -> Result<()> {
    if options.detached {
        // The starter's Ctrl-C or closed terminal must not reach a daemon that others share.
        rustix::process::setsid().context("cannot detach from the terminal")?;
    }
    let _lock = home.lock()?;
    // The state is checked before any write, so that a refusal changes nothing.
    let inspected = (!storage::is_node(&home)).then(|| storage::inspect(&home)).transpose()?;
    let asked_to_exit = tabherd_client::asked_to_exit()?;
    // A file size limit then fails the write, as a full disk does, instead of killing the daemon.
    let _file_too_large = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
    let listener = listen(&home, &options).await?;
    home.remove_daemon_info();
    let scrubber = Scrubber::default();
    logging::start(&home, (!options.detached && !options.quiet).then_some(options.log_format), &scrubber)?;
    raise_file_limit();

    let backend = match cluster::connect(&home, &scrubber).await? {
        Some(cluster) => Backend::Cluster(Box::new(cluster)),
        None => {
            let store = inspected.context("the [cluster] settings changed during the start")?.open()?;
            Backend::Local(Arc::new(LedgeredStore::open(store, home.path()).await?))
        }
    };
    let factory = DaemonFactory {
        backend,
        home: home.clone(),
        listen: listener.local_addr()?,
        scrubber,
        allowed_hosts: options.allow_host,
        started: SystemTime::now(),
        exit: CancellationToken::new(),
        console_tokens: Arc::default(),
    };
    let (mut daemon, exit) = (factory.build(None).await?, factory.exit.clone());
    let listener = listener.tap_io(|connection| {
        // Without TCP_NODELAY a reply can wait 40 ms for an acknowledgement.
        let _ = connection.set_nodelay(true);
    });
    let (renewed, current) = watch::channel(routes(&daemon));
    let served =
        if daemon.services.cluster.is_some() { swappable_router(current) } else { current.borrow().clone() };
    let server = axum::serve(listener, served).with_graceful_shutdown(exit.clone().cancelled_owned());
    let server = tokio::spawn(server.into_future());
    let url = daemon.services.address.url();
    home.write_daemon_info(&DaemonInfo { url: url.clone(), pid: std::process::id() })?;
    tracing::info!(mcp = format!("{url}/mcp"), home = %home.path().display(), "Tabherd is ready");
    if options.detached {
        report_to_launcher(READY);
    }
    // The first start chooses where the key is kept. It comes last, since a key store can be slow.
    let seal = daemon.services.sealed.seal.clone();
    tokio::spawn(async move {
        seal.key().await.inspect_err(|error| tracing::error!(%error, "logins and profiles cannot be used"))
    });

    let serving = async {
        loop {
            tokio::select! {
                biased;
                () = daemon.services.lease_lost() => {}
                never = daemon.services.metrics.sample_lag() => match never {},
                reason = daemon.actors.root.failure() => return anyhow!("the daemon gives up: {reason}"),
            }
            daemon = factory.rejoin(&daemon).await;
            drop(renewed.send_replace(routes(&daemon)));
        }
    };
    let outcome = tokio::select! {
        () = asked_to_exit => Ok(()),
        () = exit.cancelled() => Ok(()),
        failure = serving => Err(failure),
    };
    tracing::info!("stopping");
    home.remove_daemon_info();
    exit.cancel();
    daemon.shut_down(CALLS_GRACE, server).await;
    outcome
}

fn routes(daemon: &Arc<Daemon>) -> Router {
    let (mut operator, mut threads, is_node) =
        (api::routes(), crate::v1::routes(), daemon.services.cluster.is_some());
    if is_node {
        threads = threads
            .route_layer(middleware::from_fn_with_state(daemon.clone(), routing::route_thread_request));
        operator = operator.layer(middleware::from_fn_with_state(daemon.clone(), routing::route_request));
    }
    let operator = operator.layer(middleware::from_fn_with_state(daemon.clone(), guard::require_operator));
    let for_people = console::routes().nest("/api", operator.merge(api::open().router));
    let mut all = Router::new()
        .merge(mcp::routes())
        .merge(threads)
        .merge(api::monitoring::routes())
        .merge(for_people.layer(middleware::map_response(console::add_security_headers)));
    if is_node {
        all = all.layer(middleware::from_fn_with_state(daemon.clone(), guard::require_lease));
    }
    all.layer(middleware::from_fn_with_state(daemon.clone(), guard::check_host_and_origin))
        .layer(middleware::map_response(unbuffer_event_streams))
        .with_state(daemon.clone())
}

/// Tells a proxy such as nginx to pass each event on at once.
async fn unbuffer_event_streams(mut response: Response) -> Response {
    if response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "text/event-stream") {
        response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    }
    response
}

/// A router that serves the latest `routes`, so that the listener and its connections outlast a lease.
fn swappable_router(routes: watch::Receiver<Router>) -> Router {
    Router::new().fallback(move |request: Request| routes.borrow().clone().call(request))
}

async fn listen(home: &Home, options: &Options) -> Result<TcpListener> {
    let allowed =
        || file::read(&home.settings_file()).is_ok_and(|settings| settings.server.allows_other_machines());
    ensure!(
        options.listen.ip().to_canonical().is_loopback() || allowed(),
        "listening on {} would send keys over the network in the clear; set server.public_url to the https address \
         of a proxy in front, or server.allow_plain_http to true on a network that you trust",
        options.listen
    );
    if !options.detached {
        let bound = TcpListener::bind(options.listen).await;
        return bound.with_context(|| {
            format!("cannot listen on {} (--listen names another address)", options.listen)
        });
    }
    // Clients that were given the address of a daemon that has since been killed still hold it.
    let last =
        home.daemon_info().and_then(|last| last.url.strip_prefix("http://")?.parse::<SocketAddr>().ok());
    let free = SocketAddr::new(options.listen.ip(), 0);
    let choices: Vec<SocketAddr> =
        last.filter(|last| last.ip().is_loopback()).into_iter().chain([options.listen, free]).collect();
    TcpListener::bind(choices.as_slice()).await.context("cannot listen on a loopback port")
}

/// Raises the limit on open files. Each client holds a connection, and the usual limit is 256 or 1,024.
fn raise_file_limit() {
    /// The most that macOS accepts.
    const WANTED: u64 = 10_240;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < WANTED) {
        let current = Some(limit.maximum.map_or(WANTED, |most| most.min(WANTED)));
        if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current, ..limit }) {
            tracing::warn!(%error, "cannot raise the limit on open files");
        }
    }
}
