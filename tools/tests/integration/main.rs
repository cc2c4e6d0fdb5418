//! The library as a program other than fpctl would use it.

mod campaign;
