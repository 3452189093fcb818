//! What one line of output is, by the conventions of common languages and tools.

use crate::table::Table;

/// How surely a line states the error. The key line is one of the highest rank present.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) enum Rank {
    /// A summary, a warning or an indented line, for want of any other.
    Noise,
    /// Any other line.
    Plain,
    /// Begins with a program's name or, in another script, with any label.
    Labelled,
    /// Holds a word like "failed" and little else.
    Vague,
    /// Says that something failed, and leaves the reason to other lines.
    Verdict,
    /// Holds a word like "cannot".
    Hint,
    /// Names a test that failed.
    FailedTest,
    /// A runner's one-line account of a failed test.
    TestMessage,
    /// A shell or a small program complains.
    Complaint,
    /// A compiler's or a tool's own `error:` line.
    Diagnostic,
    Exception,
    /// The exception that ends a Python traceback.
    Traceback,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// A banner, a warning, a stack frame or a summary.
    Noise,
    /// The next line gives the reason, and each that begins with `>` a deeper one.
    Heading,
    /// Captures the name of a test that begins.
    TestStart,
    /// What was logged since the test began is no error.
    TestPassed,
    /// Captures the name of a test that failed.
    TestFailed,
    /// The same, where the error may come first.
    TestFailedAbove,
    /// Captures the test's name; a second group, its message.
    TestSummary,
    /// The exception before this line led to the one after it.
    ChainLink,
    /// Captures the exception that caused the one before it.
    Cause,
    /// Captures the thread's name. The message is a second group, or the next line.
    Panic,
    /// Captures a message that a test logged as it failed.
    TestLog,
    /// Captures the error, without the place where it arose.
    Error(Rank),
}

/// The first shape that matches a trimmed line is its shape.
static SHAPES: Table<Shape> = Table::new(&[
    (
        Shape::ChainLink,
        r"^(?:During handling of the above exception|The above exception was the direct cause)",
    ),
    (Shape::TestFailed, r"^(?:ERROR|FAIL): (\S+) \([\w.]+\)"),
    (
        Shape::TestFailed,
        r"^_+ (?:ERROR (?:at \w+ of|collecting) )?(?:\S*:)?([^\s_\[:][^\s\[:]*)(?:\[.*)? _+$",
    ),
    (Shape::TestFailed, r"^--- FAIL: (\S+)"),
    (Shape::Error(Rank::Diagnostic), r"^[✖✗] +(.* \[[a-z]+(?:-[a-z]+)+\])$"),
    (Shape::TestPassed, r"^--- (?:PASS|SKIP): "),
    (Shape::TestFailedAbove, r"^(?:✖|×|\(fail\)) ([^\d\s].*?)(?: [(\[]?[\d.]+ ?m?s[)\]]?)?$"),
    (Shape::TestFailed, r"^---- (\S+) stdout ----$"),
    (Shape::TestFailed, r"^test (\S+) \.\.\. FAILED$"),
    (
        Shape::TestFailed,
        r"^(?:\[ERROR\] )?(\S+?)(?:\(\S*\))? +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!",
    ),
    (Shape::Noise, r"^● (?:Console|Test suite failed to run)"),
    (Shape::TestFailed, r"^(?:●|✕|not ok \d+ -) ([^\d\s].*?)(?: [(\[]?[\d.]+ ?m?s[)\]]?)?$"),
    (Shape::TestFailed, r"^FAIL +\S+ > (?:.* > )?(.+)$"),
    (Shape::TestStart, r"^\d+\) (\S.*?):?$"),
    (Shape::Error(Rank::Diagnostic), r#"^thrown: "(.*)"#),
    (Shape::Error(Rank::Complaint), r"^> (Could not .*|[a-z].*: .*)"),
    (Shape::Error(Rank::Complaint), r"^(?:= note: )?(?:\S*/)?(ld(?:\.\w+)?: cannot find .*)"),
    (Shape::TestStart, r"^=== RUN +(\S+)"),
    (Shape::TestSummary, r"^(?:FAILED|ERROR) \S+\.py(?:::\w+)*::(\w+)(?:\[.*?\])?(?: - (.*))?$"),
    (Shape::Panic, r"^thread '([^']*)'(?: \(\d+\))? panicked at (?:'(.*)', )?\S+$"),
    (Shape::Cause, r"^Caused by: ((?:[\w$]+\.)+[\w$]+(?::.*)?)$"),
    (Shape::Error(Rank::Diagnostic), r"^! \[(?:remote )?rejected\] +\S+ -> \S+ \((.*)\)$"),
    (Shape::Error(Rank::Diagnostic), r"^(CONFLICT \([^)]*\):)"),
    (Shape::Error(Rank::Diagnostic), r"^psql:\S+:\d+: (ERROR: .*)"),
    (Shape::Error(Rank::Diagnostic), r"^- [EF]\d{3} (.*)"),
    (Shape::Error(Rank::Exception), r"^(npm (?:ERR!|error) 404 +'.*' is not in)"),
    (
        Shape::Error(Rank::Diagnostic),
        r"^\[ERROR\] Failed to execute goal .*?on project \S+ (?:Could not resolve dependencies for project \S+ )?(.+?)(?: -> \[Help \d+\])?$",
    ),
    (Shape::Cause, r"^\[cause\]: (\w*Error\b.*?)(?: \{)?$"),
    (Shape::Heading, r"^\* What went wrong:$|^\| +~+$"),
    (
        Shape::Error(Rank::Diagnostic),
        r"^(?:\S+@\S+: )?(Permission denied \(.*|Host key verification failed\.|ssh: .*)",
    ),
    (Shape::Error(Rank::Diagnostic), r"^\^[-^]* (SC\d{4} .*)"),
    (
        Shape::Error(Rank::Exception),
        r"^(?:PHP )?(?:Fatal|Parse) error: +(?:Uncaught )?(.*?)(?: in \S+(?: on line \d+)?)?$",
    ),
    (Shape::Error(Rank::Exception), r"^\S+:\d+:in [`'][^']*': (.* \([A-Z][\w:]+\))$"),
    (Shape::Error(Rank::Exception), r"^\*\* (\([A-Z][\w.]+\) .*)"),
    (Shape::Noise, WARNINGS),
    (Shape::Noise, SUMMARIES),
    (Shape::Noise, FOOTERS),
    (Shape::Error(Rank::Verdict), VERDICTS),
    (
        Shape::Noise,
        r#"^(?:at \S|File "|Traceback \(|raise |throw |except\b|[-=]{3}|-->|\d* *\||[#>^]|\S+\.py:\d+: [\w.]+$)"#,
    ),
    (
        Shape::Error(Rank::Exception),
        r#"^(?:Uncaught |Exception in thread "[^"]*" |Unhandled exception\. )?((?:[\w$]+\.)*(?:[A-Z][\w$]*)?(?:Error|Exception)(?: \[\w+\])?(?::.*)?)$"#,
    ),
    (Shape::Error(Rank::Exception), r"^(panic: .*?|fatal error: [a-z ]+.*?)(?: \[recovered.*\])?$"),
    (Shape::TestLog, r"^\S+_test\.go:\d+: (.*)"),
    (Shape::TestLog, r"^(expect\(.*\)\.\w.*)"),
    (
        Shape::Error(Rank::Diagnostic),
        r"^(?:\S+?(?::\d+){1,2}|\S+\(\d+,\d+\))(?::| -) ((?:fatal )?error\b.*)",
    ),
    (Shape::Error(Rank::Diagnostic), r"^\[ERROR\] \S+:\[\d+,\d+\] (.*)"),
    (Shape::Noise, r"^\S+\.\w+:\d+:\d+: (?:warning|note|info)\b"),
    (Shape::Error(Rank::Diagnostic), r"^\S+\.\w+:\d+:\d+: (.*)"),
    (
        Shape::Error(Rank::Diagnostic),
        r"^\S+\.\w+(?::\d+){1,2}:? (?:error )?([A-Z]{1,4}\d{3,4}\b.*)",
    ),
    (
        Shape::Error(Rank::Complaint),
        r#"^\{.*?"errors?":.*?"(?:message|msg|detail)": ?"((?:[^"\\]|\\.)+)""#,
    ),
    (Shape::Error(Rank::Diagnostic), r"^\S+\.\w+:\d+: (.* \([a-z][\w-]+\))$"),
    (Shape::Error(Rank::Diagnostic), r#"\blevel=(?:error|fatal) msg="(.*?)"(?: |$)"#),
    (Shape::Error(Rank::Diagnostic), r"^.*?\b(error [A-Z]{2,6}\d{3,5}: .*)"),
    (Shape::Error(Rank::Diagnostic), r"^\d+:\d+ +(error .*)"),
    (Shape::Error(Rank::Hint), r"^(npm (?:ERR!|error) code .*)"),
    (
        Shape::Noise,
        r"^npm (?:ERR!|error)(?:$| (?:errno|syscall|path|command|workspace|location|Lifecycle|Failed at|Exit status|This is probably|A complete log|/)| {2})",
    ),
    (
        Shape::Error(Rank::Diagnostic),
        r"^((?:[\w./+-]+: )?(?i:(?:fatal )?error|fatal)(?:\[\w+\]| [A-Z]*\d+(?: \(\w+\))?)?: .*|(?:npm (?:ERR!|error)|\[ERROR\]|Error response from daemon:|Error from server|HTTP [45]\d\d:|E:) .*)",
    ),
    (Shape::Error(Rank::Diagnostic), r"^((?:[\w.-]+ )?(?:ERROR|FATAL|ERR_[A-Z_]+)\s+\S.*)"),
    (
        Shape::Error(Rank::Diagnostic),
        r"^((?:[\w.-]+: )?(?:Schwerwiegend|[Ff]ehler|FEHLER|[Ee]rreur|ERREUR|[Ee]rrore?|[Ee]rro|[Ff]out|[Bb]łąd|[Hh]ata|[Оо]шибка|ОШИБКА|[Пп]омилка|(?:致命的?な?)?(?:エラー|错误|錯誤)|오류)\s?[:：].*)",
    ),
    // A shell names the script and the line, in any language, before it complains.
    (
        Shape::Error(Rank::Complaint),
        r"^(?:\S*sh|[./]\S+)[:：] ?(?:-c: |eval: )?(?:[^\s:\d]+ )?\d+(?: ?[^\s\x00-\x7f：]+)?\s?[:：] ?(.*)",
    ),
    (Shape::Error(Rank::Complaint), r"^(?:\S*zsh|\(eval\)|\S+\.z?sh)(?::[a-z.]+)?:\d+: (.*)"),
    (Shape::Error(Rank::Complaint), r"^(?:\S*/)?-?(?:ba|z|da)?sh\s?[:：] ?(.*)"),
    (
        Shape::Error(Rank::Complaint),
        r"^((?:Add|Convert\w+|Copy|Expand|Get|Import|Invoke|Join|Move|New|Out|Push|Remove|Rename|Resolve|Select|Set|Start|Stop|Test)-[A-Z][A-Za-z]+ ?: \S.*)",
    ),
    (Shape::Error(Rank::Complaint), r"^fish: (Unknown command: \S+)$"),
    (
        Shape::Error(Rank::Complaint),
        r"^(?:\S+ ?: )?((?:The term )?'[^'\s]+' is not recognized as (?:an internal|(?:the|a) name of)\b.*)",
    ),
    (
        Shape::Error(Rank::Complaint),
        r"^(The system cannot find .*|Access is denied\.|The syntax of the command .*)",
    ),
    (
        Shape::Error(Rank::Complaint),
        r"^(curl: \(\d+\) .*|g?make(?:\[\d+\])?: \*\*\* .*|.*\bundefined reference to .*)",
    ),
    (
        Shape::Error(Rank::Complaint),
        r"^([a-z./~][\w./+-]*: .*\b(?i:not found|no such|no module named|permission denied|cannot|can't|could not|failed to|unable to|invalid|illegal|unrecognized|unknown|unterminated|is not a|not a directory|is a directory|file exists|not permitted|missing|refused|no space left)\b.*)",
    ),
    (
        Shape::Noise,
        r"(?:\b(?:PASSED|SKIPPED|XFAIL)\b|\.\.\. (?:ok|skipped.*|expected failure)$|^(?:✓|✔|ok |PASS\b|plugins: ))",
    ),
    (Shape::Error(Rank::Hint), r"^((?i:usage): .*)"),
    (Shape::Error(Rank::Hint), HINTS),
    (
        Shape::Error(Rank::Hint),
        r"^(?:[⚠❌⛔🚫✗✘]\x{FE0F}? *(\S.*)|(No (?:\w+ ){1,3}(?:found|matched|ran)\b.*))",
    ),
    (
        Shape::Error(Rank::Labelled),
        r"^([a-z][\w.+-]*: \S+ \S.*|[^\x00-\x7f\s]{2,}[^:：]{0,40}[:：].+)",
    ),
]);

const WARNINGS: &str = concat!(
    r"^(?:\S+: |\S+ - |\d+:\d+ +|npm |\[)?(?i:warn(?:ing)?|note|help|hint|info|debug|notice)\b",
    r"|^(?:\S+:\d+: |\(node:\d+\) (?:\[\w+\] )?)?[\w.]*Warning: ",
);

const SUMMARIES: &str = concat!(
    r"^error: (?:could not compile|aborting due to|(?:doc)?test failed|test run failed|build failed|script .* exited|subprocess-exited|metadata-generation-failed|failed to run custom build command|\d+ targets? failed)",
    r"|^FAILED \(|^FAIL(?:\t|$| +\S+\.\w+(?: |$))|^test result: |^failures:$|^(?:Tests|Test Suites|Test Files):? +\d|^Found \d+ errors?",
    r"|^(?:✖ )?\d+ (?:tests? )?(?:fail|failed|failing|passed|errors?|problems?)\b|\btests finished: |^!+ .* !+$",
    r"|^g?make(?:\[\d+\])?: \*\*\* \[.*\] Error \d+|^(?:ERROR: )?(?:failed to (?:solve|build): )*process .* did not complete successfully|^collect2: |^error: linking with |^Execution failed for task |\blinker command failed|^ninja: build stopped",
    r"|^(?:\[\w+\] )?(?:BUILD FAIL|COMPILATION ERROR|Tests run: |Failures: *$|Errors: *$|FAILURE: Build failed)",
    r"|^\[ERROR\] *(?:$|-> |To see the full|Re-run Maven|For more information|\[Help)|^For more information about",
    r"|^(?i:exit (?:status|code)):? \d+$|^(?:error |ELIFECYCLE +)?Command failed with exit code \d+\.?$",
);

/// Advice and source excerpts around an error, and what a shell's start-up files print before any.
const FOOTERS: &str = concat!(
    r"^(?:\S+ ERROR |\S+: )?(?:Run|Re-run|Rerun|Try|See|Use|Type|Visit) .*(?:--help|--verbose|--stacktrace|https?://|[Mm]ore (?:information|details)|for (?:details|usage|help))",
    r"|^(?:For (?:more|further) |Learn more|Did you mean|Please (?:report|see|refer|make sure)|Node\.js v\d|Finished in |Done in |\[\.\.\. )",
    r"|^At (?:line:\d|\S+:\d+ char:)|^\+ |^Line \|$|^operable program or batch file|^Command not found$",
    r"|^\S*(?:profile|bashrc|zshrc|zshenv|zlogin|shellenv\.sh):",
);

/// What a wrapper says of the command that it ran.
const VERDICTS: &str = concat!(
    r"^((?:\S+\s+){0,3}?(?i:(?:command|process|build|tests?|script|hook|step|job|task|run) (?:failed|exited|completed with exit code))",
    r"(?i:(?: with)?(?: exit)? ?\(?(?:code|status)?:? \d+\)?)?[.!]?(?: See above.*)?",
    r"|Error: Command failed: .*|error: [Rr]ecipe .* failed .*|task: Failed to run task .*|ERROR:? +(?:command finished with error|run failed)\b.*|ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL\b.*",
    r"|npm (?:ERR!|error) code \d+|(?:Command|Process) \w+ (?:with|by) signal \w+\.?)$",
);

const HINTS: &str = concat!(
    r"\b(?i:errors?|fail(?:s|ed|ure)?|fatal|cannot|can't|could not|couldn't|unable to|denied|refused|rejected",
    r"|forbidden|unauthorized|not found|no such|no module named|does not exist|timed out|deadline exceeded|invalid",
    r"|already (?:in use|exists)|too many|out of memory|no space left|segmentation fault|killed|aborted|unavailable|refus(?:es|ing)|blocked|not (?:allowed|supported|permitted)",
    r"|(?-i:[A-Z]\w+(?:Error|Exception)))\b",
);

/// A line's shape, with the two parts of it that the shape captures.
pub(super) fn read(line: &str) -> Option<(Shape, [Option<&str>; 2])> {
    let (row, shape) = SHAPES.row(line)?;
    if matches!(shape, Shape::Noise | Shape::ChainLink | Shape::TestPassed) {
        return Some((shape, [None, None]));
    }
    Some((shape, SHAPES.groups(row, line)))
}
