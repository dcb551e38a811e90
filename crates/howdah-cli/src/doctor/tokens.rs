//! Checks the Kerberos login, and that each service which the other checks used gives tasks a token.

use super::checklist::{Checklist, Problem};
use howdah::hadoop::security::{Delegation, User, enlist_named_file_systems};
use howdah::{Context, Result};
use std::time::{Duration, SystemTime};

pub(super) fn examine(context: &Context, limit: Duration, list: &mut Checklist) -> Result<()> {
    // The storage checks have shown a setting that cannot be used.
    let Some(user) = User::new(context.configuration()).ok().filter(User::uses_kerberos) else { return Ok(()) };
    list.heading("Tokens")?;
    let mut delegation = Delegation::new(user.clone());
    let asked = async {
        let named = enlist_named_file_systems(context.file_systems()).await;
        let given = delegation.update(SystemTime::now()).await.tokens().count();
        let outcomes = Vec::from_iter(delegation.outcomes().map(|(name, life)| (name.to_owned(), life)));
        delegation.cancel().await;
        (user.principal().await, named, given, outcomes)
    };
    let asked = context.block_on(async { Result::<_>::Ok(tokio::time::timeout(limit, asked).await) })?;
    let Ok((principal, named, given, outcomes)) = asked else {
        let fix = "make the KDC and the KMS reachable from this machine; if they are only slow, raise --timeout";
        return list.fail("tokens", &Problem::new(format_args!("no answer in {limit:?}"), fix));
    };
    let acting = user.proxied().map(|name| format!(", acting for {name}")).unwrap_or_default();
    match principal {
        Ok(principal) => list.pass(&format!("logged in as {principal}{acting}"))?,
        Err(_) if given > 0 => list.warn(
            "there is no ticket, so jobs pass on the tokens that they are given, and fail when those expire",
            "for a long job, name a keytab in howdah.kerberos.keytab",
        )?,
        Err(error) => list.fail("Kerberos", &Problem::new(error, "run kinit, or set howdah.kerberos.keytab"))?,
    }
    if let Err(error) = named {
        list.fail("a file system in the settings", &Problem::new(error, "correct it, or take it off that list"))?;
    }
    for (service, life) in outcomes {
        let lasts =
            |life: Duration| format!("lasts {}", humantime::format_duration(Duration::from_secs(life.as_secs())));
        let refused = |error| Problem::new(error, "have its administrator allow this user delegation tokens");
        list.record(&format!("token for {service}"), &life.map(lasts).map_err(refused))?;
    }
    Ok(())
}
