use fastrand::Rng;
use thrice_rules::holdout::{Arm, Arms, Effect, withholds};

const TRIALS: usize = 400;

/// In how many trials of 1,000 tasks the lesson gets this verdict, if it changes a failure rate of 30% to `rate`.
fn called(effect: Effect, rate: f64) -> usize {
    let mut rng = Rng::with_seed(6);
    let trial = |trial: &usize| {
        let mut arms = Arms::default();
        for task in 0..1_000 {
            let is_withheld = withholds(20, &format!("task-{trial}-{task}"), "lesson");
            let (arm, rate) =
                if is_withheld { (&mut arms.withheld, 0.3) } else { (&mut arms.shown, rate) };
            arm.tasks += 1;
            arm.hit += i64::from(rng.f64() < rate);
        }
        assert!((140..260).contains(&arms.withheld.tasks));
        arms.compare().unwrap().effect == effect
    };
    (0..TRIALS).filter(trial).count()
}

#[test]
fn a_lesson_that_halves_its_failure_helps_and_a_useless_one_does_not() {
    let [halving, useless, harmful] =
        [called(Effect::Helps, 0.15), called(Effect::Helps, 0.3), called(Effect::Hurts, 0.45)];
    println!(
        "of {TRIALS}: halving helps in {halving}, useless helps in {useless}, harmful hurts in {harmful}"
    );
    assert!(
        halving * 100 >= 90 * TRIALS && useless * 100 <= 5 * TRIALS && harmful * 100 >= 90 * TRIALS
    );
}

#[test]
fn the_interval_is_newcombes_and_few_tasks_tell_nothing() {
    let compare = |[hit, tasks]: [i64; 2], [other_hit, others]: [i64; 2]| {
        Arms { shown: Arm { tasks, hit }, withheld: Arm { tasks: others, hit: other_hit } }
            .compare()
    };
    let difference = compare([56, 70], [48, 80]).unwrap().difference.unwrap();
    assert_eq!(format!("{:.4} {:.4}", difference.low, difference.high), "0.0524 0.3339");
    assert_eq!(compare([0, 90], [9, 9]).unwrap().effect, Effect::TooEarly);
    assert_eq!(compare([0, 90], [10, 10]).unwrap().effect, Effect::Helps);
    assert!(compare([0, 0], [0, 0]).is_none());
}
