//! A library that takes the place of ELPA, with ELPA's C interface. The Fortran module calls that interface, and the
//! script `install` puts both into ELPA's usual folders.
//!
//! This crate has the objects and their settings. The crate `slate-serve` computes, as it does for the drop-in.

mod life_cycle;
mod object;
mod routines;
mod settings;

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = slate_serve::summary::print;
