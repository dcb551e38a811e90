//! Requests to the servers of one KMS, by its REST API.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use howdah_hadoop::rpc::Options;
use howdah_hadoop::security::Token;
use howdah_hadoop::{Configuration, Error, Result};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE};
use reqwest::{Client, ClientBuilder, Method, StatusCode, Url};
use serde_json::Value;

use super::trust;

pub(super) const PROVIDER: &str = "hadoop.security.key.provider.path";

/// How often every server is tried before a request fails.
const ROUNDS: usize = 3;

pub(super) struct Servers {
    /// As `kms://https@one;two:9600/kms`.
    pub(super) uri: String,
    urls: Vec<Url>,
    /// The one that answered last.
    favourite: AtomicUsize,
    http: Client,
    options: Options,
}

pub(super) struct Request<'a> {
    pub(super) method: Method,
    /// The segments after `v1`.
    pub(super) path: &'a [&'a str],
    pub(super) query: &'a [(&'a str, &'a str)],
    pub(super) body: Option<Value>,
    /// Logs in with this, in place of the user's name or ticket.
    pub(super) token: Option<Token>,
}

impl Servers {
    pub(super) fn new(uri: String, options: Options, conf: &Configuration) -> Result<Self> {
        let urls = urls(&uri).ok_or_else(|| {
            let form = "Howdah gets the keys of encryption zones only through a KMS, as in kms://https@HOST:9600/kms";
            Error::setting(PROVIDER, format!("it is {uri}, and {form}"))
        })?;
        // Hadoop counts this one in seconds.
        let seconds = conf.get_size("hadoop.security.kms.client.timeout")?.filter(|seconds| *seconds > 0);
        let is_secured = urls[0].scheme() == "https";
        let own = if is_secured { trust::authorities(conf)? } else { None };
        let http = Client::builder().tls_built_in_root_certs(is_secured && own.is_none());
        let http = own
            .into_iter()
            .flatten()
            .fold(http, ClientBuilder::add_root_certificate)
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(options.connect_timeout)
            .timeout(Duration::from_secs(seconds.unwrap_or(60)))
            // A kept connection would belong to the caller's runtime, which may end.
            .pool_max_idle_per_host(0)
            .build()
            .map_err(|error| Error::setting(PROVIDER, causes(error)))?;
        let favourite = AtomicUsize::new(uuid::Uuid::new_v4().as_bytes()[0].into());
        Ok(Self { uri, urls, favourite, http, options })
    }

    /// The answer, which is `Null` if it is empty.
    pub(super) async fn send(&self, request: &Request<'_>) -> Result<Value> {
        let (first, count, mut tries) = (self.favourite.load(Relaxed), self.urls.len(), 0);
        loop {
            let index = (first + tries) % count;
            tries += 1;
            match self.send_to(self.urls[index].clone(), request).await {
                Err(error) if error.is_retryable() && tries < ROUNDS * count => tracing::debug!("{error}"),
                outcome => {
                    self.favourite.store(index, Relaxed);
                    return outcome;
                }
            }
            if tries % count == 0 {
                tokio::time::sleep(self.options.pause((tries / count - 1) as u32)).await;
            }
        }
    }

    async fn send_to(&self, mut url: Url, request: &Request<'_>) -> Result<Value> {
        let (service, user) = (format!("the KMS at {url}"), &self.options.user);
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(request.path);
        }
        let mut sent = self.http.request(request.method.clone(), url.clone()).query(request.query);
        if let Some(token) = &request.token {
            sent = sent.header("X-Hadoop-Delegation-Token", token.to_url_string());
        } else {
            sent = sent.query(&Vec::from_iter(user.proxied().map(|name| ("doAs", name))));
            sent = if user.uses_kerberos() {
                let ticket = user.negotiate(url.host_str().unwrap_or_default()).await?;
                sent.header(AUTHORIZATION, format!("Negotiate {ticket}"))
            } else {
                sent.query(&[("user.name", user.own_name())])
            };
        }
        if let Some(body) = &request.body {
            sent = sent.header(CONTENT_TYPE, "application/json").body(body.to_string());
        }
        let exchange = async {
            let response = sent.send().await?;
            Ok((response.status(), response.bytes().await?))
        };
        let (status, body) = exchange.await.map_err(|error| Error::unreachable(&service, causes(error)))?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        // Only this part is shown: an error page may repeat the request, with its token.
        let reason = answer["RemoteException"]["message"].as_str().map_or_else(|| status.to_string(), str::to_owned);
        match status {
            _ if status.is_success() => Ok(answer),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Error::denied(service, reason)),
            _ if status.is_server_error() => Err(Error::other(format!("{service} failed: {reason}"))),
            _ => Err(Error::invalid(format!("{service} answered {reason}"))),
        }
    }
}

/// Leaves out the URL, which may hold a token.
fn causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}

/// The servers of `kms://SCHEME@HOST;HOST:PORT/PATH`; never empty.
fn urls(uri: &str) -> Option<Vec<Url>> {
    let (scheme, rest) = uri.strip_prefix("kms://")?.split_once('@')?;
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, port) = authority.split_at(authority.rfind(':').unwrap_or(authority.len()));
    let url = |host: &str| Url::parse(&format!("{scheme}://{}{port}/{path}", host.trim())).ok();
    matches!(scheme, "http" | "https").then(|| hosts.split(';').map(url).collect())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_names_each_of_its_servers() {
        let found = |uri| urls(uri).map(|urls| Vec::from_iter(urls.iter().map(Url::to_string)).join(" "));
        assert_eq!(found("kms://https@a;b:9600/kms").unwrap(), "https://a:9600/kms https://b:9600/kms");
        assert_eq!(found("kms://http@a").unwrap(), "http://a/");
        for other in ["jceks://file/keys", "kms://a:9600/kms", "kms://ftp@a/kms", "kms://http@:1/kms", "kms://http@a:x"]
        {
            assert_eq!(found(other), None, "{other}");
        }
    }
}
