//! The licence texts of the libraries in the binary, which a distribution must carry.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use serde::Deserialize;
use xtask::project_root;

use crate::cargo;

/// `pyproject.toml` takes it into the wheel.
pub(crate) const FILE: &str = "LICENSE-THIRD-PARTY";
const NAMES: [&str; 5] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];
/// A crate that bundles a C library has its licence a few folders down.
const DEPTH_MAX: usize = 3;

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    license: Option<String>,
    /// `None` for Thrice's own crates.
    source: Option<String>,
    manifest_path: PathBuf,
}

/// It covers the libraries of the tests and of the build too.
pub(crate) fn write() -> Result<()> {
    let mut command = cargo(&["metadata", "--locked", "--format-version", "1"]);
    command.args(["--filter-platform", "host-tuple", "--features", "thrice/vendored-openssl"]);
    let listed = command.output()?;
    ensure!(listed.status.success(), "{}", String::from_utf8_lossy(&listed.stderr));
    let Metadata { packages } = serde_json::from_slice(&listed.stdout)?;

    let mut document = "Thrice is built with these libraries.\n\n".to_owned();
    let mut users: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for package in packages.iter().filter(|package| package.source.is_some()) {
        let Package { name, version, license, manifest_path, .. } = package;
        document += &format!("{name} {version}: {}\n", license.as_deref().unwrap_or("see below"));
        for file in licence_files(&manifest_path.with_file_name(""), DEPTH_MAX)? {
            let text = String::from_utf8_lossy(&fs::read(file)?).into_owned();
            users.entry(text).or_default().insert(name);
        }
    }
    for (text, names) in users {
        document += &format!("\n==== {} ====\n\n{text}", Vec::from_iter(names).join(", "));
    }
    Ok(fs::write(project_root().join(FILE), document)?)
}

fn licence_files(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().to_uppercase());
        if path.is_dir() && depth > 1 {
            files.extend(licence_files(&path, depth - 1)?);
        } else if path.is_file() && NAMES.iter().any(|start| name.starts_with(start)) {
            files.push(path);
        }
    }
    Ok(files)
}
