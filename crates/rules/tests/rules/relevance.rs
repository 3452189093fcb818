use thrice_rules::relevance::{rarities, widespread_from};

#[test]
fn a_failure_is_widespread_from_three_runs_and_a_tenth_of_all() {
    assert_eq!([0, 2, 30, 31, 1_000].map(widespread_from), [3, 3, 3, 4, 100]);
}

#[test]
fn the_commonest_words_give_way_but_never_the_only_one() {
    let chosen = |mentions: &[(&str, i64)]| -> Vec<String> {
        let stems = mentions.iter().map(|(stem, lessons)| ((*stem).to_owned(), *lessons)).collect();
        rarities(stems).into_iter().map(|(stem, _)| stem).collect()
    };
    assert_eq!(
        chosen(&[("test", 9_000), ("cart", 500), ("yaml", 2), ("shed", 0)]),
        ["yaml", "cart"]
    );
    assert_eq!(chosen(&[("test", 9_000), ("shed", 0)]), ["test"]);
}
