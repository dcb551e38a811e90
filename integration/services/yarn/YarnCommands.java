import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.hadoop.ha.HAServiceProtocol.RequestSource;
import org.apache.hadoop.ha.HAServiceProtocol.StateChangeRequestInfo;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.server.MiniYARNCluster;
import org.apache.hadoop.yarn.server.nodemanager.NodeManager;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;

/**
 * What a test can do to a running YARN. A command is a line of words separated by tabs. Its answer is one line: "ok
 * RESULT" or "error CAUSE". docs/yarn.md lists the commands.
 */
final class YarnCommands {
  private final MiniYARNCluster cluster;
  private final List<NodeManager> nodes;

  YarnCommands(MiniYARNCluster cluster, int nodeCount) {
    this.cluster = cluster;
    nodes = IntStream.range(0, nodeCount).mapToObj(cluster::getNodeManager).collect(Collectors.toList());
  }

  void serve(BufferedReader input) throws IOException {
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      try {
        System.out.println("ok " + run(line.split("\t")));
      } catch (Exception failure) {
        failure.printStackTrace();
        System.out.println("error " + failure.toString().replace('\n', ' '));
      }
    }
  }

  private String run(String[] words) throws Exception {
    switch (words[0]) {
      case "failover":
        failOver();
        return "";
      case "kill-nodemanager":
        killNodeManager(words[1]);
        return "";
      case "preempt":
        scheduler().markContainerForKillable(scheduler().getRMContainer(ContainerId.fromString(words[1])));
        return "";
      case "status":
        RMApp application =
            cluster.getResourceManager().getRMContext().getRMApps().get(ApplicationId.fromString(words[1]));
        return application.getFinalApplicationStatus().toString();
      default:
        throw new IllegalArgumentException("unknown command " + words[0]);
    }
  }

  private CapacityScheduler scheduler() {
    return (CapacityScheduler) cluster.getResourceManager().getResourceScheduler();
  }

  private void failOver() throws IOException {
    int active = cluster.getActiveRMIndex();
    StateChangeRequestInfo forced = new StateChangeRequestInfo(RequestSource.REQUEST_BY_USER_FORCED);
    cluster.getResourceManager(active).getRMContext().getRMAdminService().transitionToStandby(forced);
    cluster.getResourceManager(1 - active).getRMContext().getRMAdminService().transitionToActive(forced);
  }

  /** Its containers get no warning, as when a machine dies. */
  private void killNodeManager(String host) {
    NodeManager node =
        nodes.stream().filter(each -> each.getNMContext().getNodeId().getHost().equals(host)).findAny().orElseThrow();
    String folder = node.getConfig().get("yarn.nodemanager.local-dirs");
    ProcessHandle.current().descendants().filter(process -> worksIn(process, folder))
        .collect(Collectors.toList()).forEach(ProcessHandle::destroyForcibly);
    node.stop();
    nodes.remove(node);
  }

  private static boolean worksIn(ProcessHandle process, String folder) {
    try {
      return Files.readSymbolicLink(Path.of("/proc/" + process.pid() + "/cwd")).startsWith(folder);
    } catch (IOException ended) {
      return false;
    }
  }
}
