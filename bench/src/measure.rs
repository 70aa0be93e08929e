//! Timing, memory, and printing them. Memory and descriptors are read from Linux's `/proc`.

use std::fs;
use std::time::Instant;

use tabherd_tests::Process;

/// Its result, and how many milliseconds it took.
pub async fn timed<T>(work: impl Future<Output = T>) -> (T, f64) {
    let start = Instant::now();
    (work.await, start.elapsed().as_secs_f64() * 1000.0)
}

/// Times in milliseconds.
#[derive(Default)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    pub async fn of<T>(rounds: usize, mut work: impl AsyncFnMut(usize) -> T) -> Self {
        let mut samples = Self::default();
        for round in 0..rounds {
            samples.time(work(round)).await;
        }
        samples
    }

    pub async fn time<T>(&mut self, work: impl Future<Output = T>) -> T {
        let (result, took) = timed(work).await;
        self.0.push(took);
        result
    }

    fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let index = ((sorted.len() as f64 * share) as usize).min(sorted.len().saturating_sub(1));
        sorted.get(index).copied().unwrap_or(f64::NAN)
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    pub fn max(&self) -> f64 {
        self.quantile(1.0)
    }

    pub fn print(&self, label: &str) {
        let (high, most, count) = (self.quantile(0.95), self.max(), self.0.len());
        let spread = format!("ms median; 95% under {high:.2}, at most {most:.2}, of {count}");
        print_figure(label, self.median(), &spread);
    }
}

fn number(value: f64) -> String {
    match value {
        _ if !value.is_finite() => "-".to_owned(),
        _ if value.abs() >= 100.0 || value.fract() == 0.0 => format!("{value:.0}"),
        _ => format!("{value:.2}"),
    }
}

pub fn print_figure(label: &str, value: f64, unit: &str) {
    println!("{label:<44}{:>10} {unit}", number(value));
}

pub fn print_heads(heads: impl IntoIterator<Item = impl AsRef<str>>) {
    println!(
        "{:<36}{}",
        "",
        heads.into_iter().map(|head| format!("{:>15}", head.as_ref())).collect::<String>()
    );
}

pub fn print_row(label: &str, values: impl IntoIterator<Item = f64>) {
    println!(
        "{label:<36}{}",
        values.into_iter().map(|value| format!("{:>15}", number(value))).collect::<String>()
    );
}

fn mib(pid: u32, field: &str) -> Option<f64> {
    let sizes = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
    let kib = sizes.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}

pub fn resident_mib(pid: u32) -> f64 {
    mib(pid, "Rss:").unwrap_or(f64::NAN)
}

/// Memory that several processes share is counted once (PSS).
pub fn shared_out_mib(processes: &[Process]) -> f64 {
    processes
        .iter()
        .filter_map(|process| mib(process.pid, "Pss:"))
        .reduce(|sum, size| sum + size)
        .unwrap_or(f64::NAN)
}

/// The processor time of a process's main thread.
pub fn main_thread_ms(pid: u32) -> f64 {
    let counters = fs::read_to_string(format!("/proc/{pid}/schedstat")).unwrap_or_default();
    counters.split(' ').next().and_then(|nanoseconds| nanoseconds.parse().ok()).unwrap_or(f64::NAN) / 1e6
}

pub fn descriptors(pid: u32) -> f64 {
    fs::read_dir(format!("/proc/{pid}/fd")).map_or(f64::NAN, |open| open.count() as f64)
}
