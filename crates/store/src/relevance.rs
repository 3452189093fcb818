//! Finds the live lessons that bear on a plan, each by the position that published it.

use thrice_events::{Position, Scope};
use thrice_rules::relevance::{STRENGTH_MIN, rarities};

use crate::{Result, Tx, tx::given, values::row};

/// The lessons whose failure has hit at least `runs_min` runs, the most frequent first.
pub async fn widespread(tx: &mut Tx, scope: &Scope, runs_min: i64) -> Result<Vec<Position>> {
    // One run can have several of a lesson's patterns, so their sum would overcount. The 3 admits a partial index.
    let sql = "WITH hit (lesson, revision, runs) AS (
            SELECT k.lesson, k.revision, p.runs FROM pattern_totals p CROSS JOIN live_keys k
            WHERE p.scope = $1 AND p.runs >= $2 AND k.key = 'pattern:' || p.pattern AND k.scope = $1
            UNION ALL
            SELECT lesson, revision, recurred + missed FROM revision_totals t
            WHERE scope = $1 AND recurred + missed >= 3 AND recurred + missed >= $2 AND EXISTS
                (SELECT 1 FROM live_keys k WHERE k.lesson = t.lesson AND k.scope = $1 AND k.revision = t.revision))
        SELECT r.position FROM hit h CROSS JOIN revisions r
        WHERE r.scope = $1 AND r.lesson = h.lesson AND r.revision = h.revision
        GROUP BY r.position ORDER BY max(h.runs) DESC, r.position";
    tx.rows(sql, row![scope, runs_min]).await
}

#[derive(Default)]
pub struct Matches {
    /// Best first.
    pub best: Vec<Position>,
    /// How many others match.
    pub more: usize,
}

/// The best `limit` of the lessons that match these stems, and those of `wanted` that do.
pub async fn matching(
    tx: &mut Tx,
    scope: &Scope,
    stems: impl IntoIterator<Item = String>,
    wanted: &[Position],
    limit: usize,
) -> Result<Matches> {
    let stems = given("scope, stem", stems.into_iter().map(|stem| row![scope, stem]));
    let mentions = "SELECT g.stem, coalesce((SELECT lessons FROM live_stems s WHERE s.scope = g.scope AND s.stem = g.stem), 0) FROM given g";
    let rarities = rarities(tx.rows_for(stems, mentions).await?);
    if rarities.is_empty() {
        return Ok(Matches::default());
    }

    // One statement must see every stem, so they are not `given`, which may come in parts.
    let mut parameters = row![scope, STRENGTH_MIN, (limit + wanted.len()) as i64];
    let mut plan = Vec::new();
    for (stem, rarity) in rarities {
        parameters.extend(row![stem, rarity]);
        plan.push(format!("(${}, ${})", parameters.len() - 1, parameters.len()));
    }
    let wanted: String = wanted.iter().map(|position| format!(", {position}")).collect();
    let sql = format!(
        "WITH plan (stem, rarity) AS (VALUES {})
         SELECT w.position, CAST(sum(w.weight * p.rarity) AS BIGINT) AS score, count(*) OVER ()
         FROM plan p CROSS JOIN live_words w WHERE w.scope = $1 AND w.stem = p.stem
         GROUP BY w.position HAVING sum(w.strength) >= $2
         ORDER BY w.position IN (0{wanted}) DESC, score DESC, w.position LIMIT $3",
        plan.join(", ")
    );
    let mut rows: Vec<(Position, i64, i64)> = tx.rows(&sql, parameters).await?;
    rows.sort_by_key(|(position, score, _)| (-score, *position));
    Ok(Matches {
        more: rows.first().map_or(0, |(.., all)| *all as usize - rows.len()),
        best: rows.into_iter().map(|(position, ..)| position).collect(),
    })
}
