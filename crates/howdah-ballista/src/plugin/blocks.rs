//! Groups the files of DataFusion's own HDFS scans along their blocks, and notes their hosts for the policy.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DataFusionError, Result};
use datafusion::datasource::listing::{ListingTable, PartitionedFile};
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use howdah_hadoop::input::{FileSplit, InputSplit, pack_by_host, split_files};
use howdah_hadoop::text::TextFormat;
use howdah_hadoop::{BlockHost, FilePath, FileSystems};
use howdah_locality::{Host, Preference};

/// Small files share a task up to this size.
const PACK_BYTES: u64 = 128 << 20;
const CONCURRENT_LISTINGS: usize = 32;

/// Plans as another planner does, but for the scans of tables on HDFS.
#[derive(Debug)]
pub(crate) struct BlockPlanner {
    others: Arc<dyn QueryPlanner + Send + Sync>,
    file_systems: FileSystems,
}

impl BlockPlanner {
    pub(crate) fn around(others: Arc<dyn QueryPlanner + Send + Sync>, file_systems: FileSystems) -> Self {
        Self { others, file_systems }
    }
}

// Under the bounds that `async_trait` adds, rustc takes a minute to prove that plans and expressions are `Send`.
impl QueryPlanner for BlockPlanner {
    fn create_physical_plan<'a: 'f, 'b: 'f, 'c: 'f, 'f>(
        &'a self,
        plan: &'b LogicalPlan,
        session: &'c dyn Session,
    ) -> BoxFuture<'f, Result<Arc<dyn ExecutionPlan>>> {
        self.plan(plan, session)
    }
}

impl BlockPlanner {
    fn plan<'a>(
        &'a self,
        plan: &'a LogicalPlan,
        session: &'a dyn Session,
    ) -> BoxFuture<'a, Result<Arc<dyn ExecutionPlan>>> {
        Box::pin(async move {
            let plan = plan.clone().transform_up_with_subqueries(|node| {
                let LogicalPlan::TableScan(mut scan) = node else { return Ok(Transformed::no(node)) };
                let is_on_hdfs = |table: &ListingTable| table.table_paths().iter().all(|path| path.scheme() == "hdfs");
                if let Ok(table) = source_as_provider(&scan.source)
                    && table.downcast_ref().is_some_and(is_on_hdfs)
                {
                    scan.source =
                        provider_as_source(Arc::new(BlockTable { table, file_systems: self.file_systems.clone() }));
                }
                Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
            })?;
            self.others.create_physical_plan(&plan.data, session).await
        })
    }
}

#[derive(Debug)]
struct BlockTable {
    table: Arc<dyn TableProvider>,
    file_systems: FileSystems,
}

impl TableProvider for BlockTable {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn table_type(&self) -> TableType {
        self.table.table_type()
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        self.table.supports_filters_pushdown(filters)
    }

    fn scan<'a: 'f, 'b: 'f, 'c: 'f, 'd: 'f, 'f>(
        &'a self,
        session: &'b dyn Session,
        projection: Option<&'c Vec<usize>>,
        filters: &'d [Expr],
        limit: Option<usize>,
    ) -> BoxFuture<'f, Result<Arc<dyn ExecutionPlan>>> {
        self.regrouped(session, projection, filters, limit)
    }
}

impl BlockTable {
    fn regrouped<'a>(
        &'a self,
        session: &'a dyn Session,
        projection: Option<&'a Vec<usize>>,
        filters: &'a [Expr],
        limit: Option<usize>,
    ) -> BoxFuture<'a, Result<Arc<dyn ExecutionPlan>>> {
        Box::pin(async move {
            let plan = self.table.scan(session, projection, filters, limit).await?;
            // Other groups would break a promise about order or partitioning.
            let may_regroup =
                |scan: &&FileScanConfig| scan.output_ordering.is_empty() && scan.output_partitioning.is_none();
            let Some(scan) = file_scan(&plan).filter(may_regroup) else { return Ok(plan) };
            let groups = self.groups(scan, session.config().target_partitions() as u64).await;
            let groups = groups.map_err(|error| DataFusionError::External(error.into()))?;
            if groups.is_empty() {
                return Ok(plan);
            }
            // DataFusion cuts files again, across blocks, unless their scan declares a partitioning.
            let pinned = Some(Partitioning::UnknownPartitioning(groups.len()));
            let scan =
                FileScanConfigBuilder::from(scan.clone()).with_file_groups(groups).with_output_partitioning(pinned);
            Ok(DataSourceExec::from_data_source(scan.build()))
        })
    }

    async fn groups(&self, scan: &FileScanConfig, parallelism: u64) -> howdah_hadoop::Result<Vec<FileGroup>> {
        let configuration = self.file_systems.configuration();
        let root = FilePath::parse(scan.object_store_url.as_str(), configuration)?;
        let files = scan.file_groups.iter().flat_map(FileGroup::iter);
        let files: Vec<_> = files.map(|file| (root.join(file.object_meta.location.as_ref()), file)).collect();
        let folders: BTreeSet<_> = files.iter().filter_map(|(path, _)| path.parent()).collect();
        let store = self.file_systems.get(&root).await?;
        let listings = stream::iter(folders).map(move |folder| {
            let store = store.clone();
            async move { store.list(&folder).await }
        });
        let listed: Vec<_> = listings.buffered(CONCURRENT_LISTINGS).try_concat().await?;
        let listed: HashMap<_, _> = listed.iter().map(|status| (&status.path, status)).collect();

        let mut statuses = Vec::new();
        for (path, file) in &files {
            let status = listed.get(path).filter(|status| status.length == file.object_meta.size);
            statuses.push(
                (*status.ok_or_else(|| howdah_hadoop::Error::changed(path, "it changed during planning"))?).clone(),
            );
        }
        // DataFusion's own splits of CSV would take a quoted line break for the end of a row.
        let splits = match scan.file_source.file_type() {
            "parquet" => split_files(&statuses, &TextFormat, 1, configuration)?,
            _ => statuses.iter().map(InputSplit::of_file).collect(),
        };
        let bytes: u64 = statuses.iter().map(|status| status.length).sum();
        let files: HashMap<_, _> = files.into_iter().collect();
        let group = |split: InputSplit| {
            let piece = |part: &FileSplit| {
                let file = files[part.path()].clone().with_extension(preference_of(&split));
                let is_whole = part.length() == part.file().length;
                if is_whole { file } else { file.with_range(part.start() as i64, part.end() as i64) }
            };
            FileGroup::new(split.parts().iter().map(piece).collect())
        };
        Ok(pack_by_host(splits, PACK_BYTES.min(bytes.div_ceil(parallelism.max(1)))).into_iter().map(group).collect())
    }
}

fn preference_of(split: &InputSplit) -> Preference {
    let host =
        |host: &BlockHost| Host { name: host.name.clone(), address: host.address.clone(), rack: host.rack.clone() };
    Preference {
        hosts: split.hosts().iter().map(host).collect(),
        cached_hosts: split.cached_hosts().iter().map(host).collect(),
        bytes: split.length(),
        ..Preference::default()
    }
}

fn file_scan(plan: &Arc<dyn ExecutionPlan>) -> Option<&FileScanConfig> {
    plan.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref()
}

/// Takes the declared partitioning off our scans, or each task would warn that its share of the files differs.
pub(super) fn unpin(plan: &Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
    let unpinned = plan.clone().transform(|node| {
        let is_pinned =
            |scan: &&FileScanConfig| matches!(scan.output_partitioning, Some(Partitioning::UnknownPartitioning(_)));
        let Some(scan) = file_scan(&node).filter(is_pinned) else { return Ok(Transformed::no(node)) };
        let scan = FileScanConfigBuilder::from(scan.clone()).with_output_partitioning(None).build();
        Ok(Transformed::yes(DataSourceExec::from_data_source(scan) as Arc<dyn ExecutionPlan>))
    });
    unpinned.map_or_else(|_| plan.clone(), |unpinned| unpinned.data)
}

/// Where the blocks are that `partition` of `plan` scans, if it scans any.
pub(super) fn preference(plan: &Arc<dyn ExecutionPlan>, mut partition: usize) -> Option<&Preference> {
    if let Some(scan) = file_scan(plan) {
        return scan.file_groups.get(partition)?.iter().find_map(PartitionedFile::extension);
    }
    let count = |plan: &Arc<dyn ExecutionPlan>| plan.output_partitioning().partition_count();
    if !plan.is::<UnionExec>() {
        let mut aligned = plan.children().into_iter().filter(|child| count(child) == count(plan));
        return aligned.find_map(|child| preference(child, partition));
    }
    for child in plan.children() {
        match partition.checked_sub(count(child)) {
            Some(beyond) => partition = beyond,
            None => return preference(child, partition),
        }
    }
    None
}
