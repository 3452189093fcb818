//! All black-box tests, in one binary.

mod architecture;
mod embedded;
mod fleet;
mod gateway;
mod operating;
