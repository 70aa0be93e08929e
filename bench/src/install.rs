//! Other people's programs, each installed on first use into a folder of the user's cache.

use std::fs;
use std::path::PathBuf;

use tokio::process::Command;

use crate::Outcome;

/// The `node_modules` that has `packages`.
pub async fn npm(packages: &[&str]) -> Outcome<PathBuf> {
    let options = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"];
    Ok(install("npm", &options, packages).await?.join("node_modules"))
}

/// The folder to put in `PYTHONPATH`.
pub async fn pip(package: &str) -> Outcome<PathBuf> {
    install("python3", &["-m", "pip", "install", "--quiet", "--target"], &[package]).await
}

/// The program `name`, from conda-forge.
pub async fn conda(name: &str, version: &str) -> Outcome<PathBuf> {
    let options = ["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"];
    Ok(install("micromamba", &options, &[&format!("{name}={version}")]).await?.join("bin").join(name))
}

/// The last of `options` takes the folder.
async fn install(installer: &str, options: &[&str], packages: &[&str]) -> Outcome<PathBuf> {
    let cache = directories::BaseDirs::new().ok_or("there is no home folder")?.cache_dir().to_owned();
    let folder = cache.join("tabherd-bench").join(packages.join("+").replace(['/', '=', '@'], "-"));
    let complete = folder.join(".complete");
    if !complete.exists() {
        eprintln!("Installing into {}: {}", folder.display(), packages.join(" "));
        run(Command::new(installer).args(options).arg(&folder).args(packages)).await?;
        fs::write(complete, "")?;
    }
    Ok(folder)
}

pub async fn run(command: &mut Command) -> Outcome {
    let program = command.as_std().get_program().display().to_string();
    let output = command.output().await.map_err(|error| format!("cannot run {program}: {error}"))?;
    match output.status.success() {
        true => Ok(()),
        false => Err(format!("{program} failed: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}
