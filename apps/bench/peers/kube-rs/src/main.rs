//! A kube-rs reflector of pods, measured as the other contenders are. ../README.md has the protocol.

use std::{env, error::Error, fs, pin::pin, time::Instant};

use cpu_time::ProcessTime;
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::{reflector, watcher};
use kube::{Api, Client, Config};
use serde_json::{Value, json};

/// A figure of this process from the kernel, in bytes.
fn memory(name: &str) -> Result<i64, Box<dyn Error>> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find(|line| line.starts_with(name)).ok_or("no such figure")?;
    Ok(line.split_whitespace().nth(1).ok_or("no number")?.parse::<i64>()? * 1024)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let job: Value = serde_json::from_str(&env::var("JOB")?)?;
    let kubeconfig = Kubeconfig::read_from(job["kubeconfig"].as_str().ok_or("no kubeconfig")?)?;
    let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    let pods: Api<Pod> = Api::all(Client::try_from(config)?);
    let (store, writer) = reflector::store();

    // Rust has no collector to ask, so what it retains is the growth of its resident memory.
    let resident_before = memory("VmRSS")?;
    let (began, cpu) = (Instant::now(), ProcessTime::now());
    let mut events = pin!(reflector(writer, watcher(pods, watcher::Config::default())));
    while !matches!(events.try_next().await?, Some(watcher::Event::InitDone)) {}
    let cost = json!({
        "seconds": began.elapsed().as_secs_f64(),
        "cpuSeconds": cpu.elapsed().as_secs_f64(),
        "peakBytes": memory("VmHWM")?,
        "retainedBytes": memory("VmRSS")? - resident_before,
        "objects": store.len(),
    });
    println!("{cost}");
    Ok(())
}
