//! The `mcp-durable` program.

mod cli;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // By default freed memory is kept so long that each copy of a large result adds to the peak.
    // SAFETY: no other thread is running yet.
    unsafe { libmimalloc_sys::mi_option_set_default(libmimalloc_sys::mi_option_purge_delay, 2) };
    cli::main()
}
