//! Lets the node of `serve --stdio` outlive its client.
//!
//! A client ends a server by closing its input, and then by killing its process group or tree. So
//! the process that the client starts is only a launcher. It starts this program again as the node,
//! outside its session and tree, and hands it standard input and output. Messages do not pass
//! through the launcher.
//!
//! The two share a socket. The node writes one byte to it, the code for the launcher to exit with.
//! When the launcher's end closes, the node knows that its client has gone.

mod launch;
mod launcher;
mod log_file;

pub use launch::launch;
pub use launcher::Launcher;
pub use log_file::LogFile;
