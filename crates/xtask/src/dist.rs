//! `cargo xtask dist`: a wheel and an archive, which hold the same binary.

use std::{env::consts, fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use xtask::{programs, project_root, run};

use crate::{build_tool, built, licences};

const COMPLETIONS: [(&str, &str); 4] = [
    ("bash", "thrice.bash"),
    ("zsh", "_thrice"),
    ("fish", "thrice.fish"),
    ("powershell", "thrice.ps1"),
];
const DOCUMENTS: [&str; 6] =
    ["README.md", "LICENSE", licences::FILE, "docs", "examples", "schemas"];

pub(crate) fn build() -> Result<()> {
    ensure!(
        project_root().join("crates/events/schemas").is_dir(),
        "this checkout has no symbolic links; clone it with `git clone --config core.symlinks=true`"
    );
    let tools = programs::maturin()?;
    let dist = built("dist")?;
    if dist.exists() {
        fs::remove_dir_all(&dist)?;
    }
    licences::write()?;
    // The only compilation. Its settings are in pyproject.toml.
    let mut maturin = build_tool(tools.join("maturin"), &["build", "--release", "--out"]);
    ensure!(maturin.arg(&dist).status()?.success(), "the build failed");
    write_archive(&tools.join("python"), &dist)?;
    for file in fs::read_dir(&dist)? {
        println!("{}", file?.path().display());
    }
    Ok(())
}

/// With Python's own modules, because the wheel needs Python anyway and every system's `tar` differs.
fn write_archive(python: &Path, dist: &Path) -> Result<()> {
    let name = format!("thrice-{}-{}-{}", env!("CARGO_PKG_VERSION"), consts::ARCH, consts::OS);
    let program = format!("thrice{}", consts::EXE_SUFFIX);
    let (stage, binary) = (tempfile::tempdir()?, built("release")?.join(&program));
    let folder = stage.path().join(&name);
    fs::create_dir_all(folder.join("completions"))?;
    copy(&binary, &folder.join(&program))?;
    for (shell, file) in COMPLETIONS {
        let script = Command::new(&binary).args(["completions", shell]).output()?;
        ensure!(script.status.success(), "there are no completions for {shell}");
        fs::write(folder.join("completions").join(file), script.stdout)?;
    }
    for document in DOCUMENTS {
        copy(&project_root().join(document), &folder.join(document))?;
    }
    let (module, ending) = if cfg!(windows) { ("zipfile", "zip") } else { ("tarfile", "tar.gz") };
    run(Command::new(python)
        .args(["-m", module, "--create"])
        .arg(dist.join(format!("{name}.{ending}")))
        .arg(&name)
        .current_dir(stage.path()))
}

/// A file, or a folder with all that it holds.
fn copy(from: &Path, to: &Path) -> Result<()> {
    if from.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name))?;
        }
    } else {
        fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display()))?;
    }
    Ok(())
}
