//! Which scope a request is for, when none is named.

use anyhow::{Result, bail};
use thrice_app::ScopeRow;
use thrice_events::Scope;

use crate::{Client, Target, UsageError};

const SCOPES_NAMED_MAX: usize = 10;

impl Client {
    async fn scopes(&self) -> Result<Vec<ScopeRow>> {
        match self.remote()? {
            Some(remote) => remote.scopes().await,
            None => Ok(self.app().await?.scopes().await?),
        }
    }

    /// The scope that was named, or else every one.
    pub async fn named_or_all_scopes(&self) -> Result<Vec<Scope>> {
        Ok(match self.target.scope {
            Some(_) => vec![self.scope().await?],
            None => self.scopes().await?.into_iter().map(|row| row.scope).collect(),
        })
    }

    /// The scope that was named, or else the only one.
    pub async fn scope(&self) -> Result<Scope> {
        let known = self.scopes().await?;
        let mut used = known.iter().filter(|row| row.entries.0 > 0).map(|row| &row.scope);
        let names =
            used.clone().take(SCOPES_NAMED_MAX).map(Scope::as_str).collect::<Vec<_>>().join(", ");
        match (&self.target.scope, used.next(), used.next()) {
            (Some(scope), Some(_), _) if known.iter().all(|row| row.scope != *scope) => {
                let Target { server, db, .. } = &self.target;
                let place = if server.is_none() { format!(" in {db}") } else { String::new() };
                bail!("there is no scope {scope}{place}; give --scope one of: {names}")
            }
            (Some(scope), ..) | (None, Some(scope), None) => Ok(scope.clone()),
            (None, None, _) => Ok(known.first().map(|row| row.scope.clone()).unwrap_or_default()),
            (None, Some(_), Some(_)) => Err(UsageError::new(format!(
                "there are several scopes; give --scope one of: {names}"
            ))
            .into()),
        }
    }

    pub async fn has_scope(&self, scope: &Scope) -> Result<bool> {
        Ok(self.target.has_data() && self.scopes().await?.iter().any(|row| row.scope == *scope))
    }

    /// For an agent, whose token cannot list scopes and whose first task comes before its scope exists.
    pub async fn agent_scope(&self) -> Result<Scope> {
        match &self.target.scope {
            None if self.target.server.is_none() && self.target.has_data() => self.scope().await,
            named => Ok(named.clone().unwrap_or_default()),
        }
    }
}
