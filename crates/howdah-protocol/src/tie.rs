//! Binds a server's life to that of the driver that started it.
//!
//! The server's standard input is a pipe from the driver. It brings the secrets, which a command line or an environment
//! would show to others, and it closes however the driver ends, even by SIGKILL.

use std::io::{self, Read};
use std::time::Duration;

use prost::Message;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::proto::Tie;

/// How long a server may take to clean up once its driver has gone.
pub const GRACE: Duration = Duration::from_secs(10);

impl Tie {
    /// Writes this to a server, and then keeps the pipe open.
    pub async fn hold(self, mut pipe: impl AsyncWrite + Unpin) -> io::Result<()> {
        pipe.write_u64(self.encoded_len() as u64).await?;
        pipe.write_all(&self.encode_to_vec()).await?;
        std::future::pending().await
    }

    /// Reads what the driver wrote. The token is cancelled when the driver has gone; [`GRACE`] later the process exits.
    pub fn receive() -> Result<(Self, CancellationToken)> {
        let receive = || {
            let (mut length, mut message) = ([0; 8], Vec::new());
            io::stdin().read_exact(&mut length)?;
            io::stdin().take(u64::from_be_bytes(length)).read_to_end(&mut message)?;
            let (tie, gone) = (Self::decode(&*message)?, CancellationToken::new());
            let signal = gone.clone();
            std::thread::Builder::new().name("howdah-tie".into()).spawn(move || {
                let _ = io::copy(&mut io::stdin(), &mut io::sink());
                signal.cancel();
                std::thread::sleep(GRACE);
                std::process::exit(0);
            })?;
            io::Result::Ok((tie, gone))
        };
        receive().map_err(Error::setup("read what the driver sent on standard input"))
    }
}
