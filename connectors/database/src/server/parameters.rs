//! The parameters of a URL and the options of a table. Each is used, known to change nothing, or refused.

use howdah_hadoop::Result;

use crate::error::refuse;

/// These tune a JDBC driver or Spark's use of it. None bears on which rows there are, or on who may see them.
const WITHOUT_EFFECT: &str = "
    adaptiveFetch allowLoadLocalInfile allowLocalInfile allowMultiQueries allowUrlInLocalInfile assumeMinServerVersion
    autoDeserialize autoReconnect autoReconnectForPools autosave batchsize binaryTransfer cachePrepStmts
    cacheResultSetMetadata cacheServerConfiguration characterEncoding characterSetResults charSet connectionAttributes
    connectionCollation connectionTimeZone defaultFetchSize defaultRowFetchSize driver elideSetAutoCommits
    failOverReadOnly fetchsize hostRecheckSeconds isolationLevel loadBalanceHosts loggerLevel logUnclosedConnections
    maintainTimeStats maxAllowedPacket maxReconnects netTimeoutForStreamingResults nullCatalogMeansCurrent
    permitMysqlScheme preferQueryMode preferTimestampNTZ preparedStatementCacheQueries prepareThreshold
    prepStmtCacheSize prepStmtCacheSqlLimit preserveInstants pushDownAggregate pushDownLimit pushDownOffset
    pushDownPredicate queryTimeout rewriteBatchedStatements reWriteBatchedInserts serverTimezone socketTimeout
    stringtype tcpKeepAlive tcpNoDelay truncate useAffectedRows useBulkStmts useCompression useCursorFetch
    useJDBCCompliantTimezoneShift useLegacyDatetimeCode useLocalSessionState useServerPrepStmts useTimezone useUnicode
    yearIsDateType";

/// Those that are not yet taken, in the order given.
pub(crate) struct Parameters(Vec<Parameter>);

struct Parameter {
    name: String,
    value: String,
    /// It may then be the rest of that password.
    follows_password: bool,
}

impl Parameters {
    /// An option overrides a parameter of the URL.
    pub(crate) fn new(of_url: Vec<(String, String)>, options: Vec<(String, String)>) -> Self {
        let password = of_url.iter().position(|(name, _)| name.eq_ignore_ascii_case("password"));
        let doubtful = password.map_or(0..0, |password| password + 1..of_url.len());
        let parameter = |(at, (name, value))| Parameter { name, value, follows_password: doubtful.contains(&at) };
        Self(of_url.into_iter().chain(options).enumerate().map(parameter).collect())
    }

    /// The last value given for `name`, which may be in any case and have underscores.
    pub(crate) fn take(&mut self, name: &str) -> Option<String> {
        self.0.extract_if(.., |given| is_same(&given.name, name)).last().map(|given| given.value)
    }

    /// What `choices` has for the value of `name`.
    pub(crate) fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        self.take(name).map(|value| choose(name, &value, choices)).transpose()
    }

    pub(crate) fn flag(&mut self, name: &str) -> Result<Option<bool>> {
        let value = self.take(name).map(|value| if value.is_empty() { "true".into() } else { value });
        let choices = [("true", true), ("false", false), ("yes", true), ("no", false), ("1", true), ("0", false)];
        value.map(|value| choose(name, &value, &choices)).transpose()
    }

    pub(crate) fn number(&mut self, name: &str) -> Result<Option<u32>> {
        match self.take(name).map(|value| value.parse()).transpose() {
            Ok(number) => Ok(number),
            Err(_) => refuse!("the database parameter {name} must be a whole number"),
        }
    }

    /// Refuses any that is left and might have mattered.
    pub(crate) fn finish(self) -> Result<()> {
        let is_harmless = |name: &str| WITHOUT_EFFECT.split_whitespace().any(|known| is_same(name, known));
        match self.0.iter().find(|left| !is_harmless(&left.name)) {
            None => Ok(()),
            Some(Parameter { name, .. }) if name.to_lowercase().contains("store") => refuse!(
                "Java's key stores are not supported; export the certificates as PEM, and name those files with \
                 sslrootcert, sslcert and sslkey"
            ),
            Some(Parameter { follows_password: true, .. }) => refuse!(
                "a parameter after the password in the database's URL is not supported; put the password last to see \
                 which, and write an & in it as %26"
            ),
            Some(Parameter { name, .. }) => refuse!(
                "the database parameter or option {name} is not supported, and ignoring it may not be safe; remove it"
            ),
        }
    }
}

pub(super) fn choose<T: Copy>(name: &str, value: &str, choices: &[(&str, T)]) -> Result<T> {
    match choices.iter().find(|(choice, _)| is_same(value, choice)) {
        Some((_, meaning)) => Ok(*meaning),
        None => {
            let choices: Vec<_> = choices.iter().map(|(choice, _)| *choice).collect();
            refuse!("the database parameter {name} is supported only as {}", choices.join(", "))
        }
    }
}

fn is_same(one: &str, other: &str) -> bool {
    let plain = |name: &str| name.replace(['_', '-'], "").to_lowercase();
    plain(one) == plain(other)
}
