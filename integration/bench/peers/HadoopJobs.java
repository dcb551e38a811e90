import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.tools.DistCp;
import org.apache.hadoop.tools.DistCpOptions;

/** DistCp on Hadoop's local runner. The arguments are a job's name and then those of {@link Timed}. */
public final class HadoopJobs {
  /** Copying mostly waits, so it gets more tasks than there are cores. */
  private static final int COPIERS = 4 * Integer.getInteger("bench.cores");

  public static void main(String[] args) throws Exception {
    Timed.run(HadoopJobs::copy, List.of(args).subList(1, args.length));
  }

  private static Configuration configuration() {
    Configuration conf = new Configuration();
    conf.setInt("mapreduce.local.map.tasks.maximum", COPIERS);
    // By default the client looks only every 5 s whether the job has ended.
    conf.setInt("mapreduce.client.completion.pollinterval", 50);
    conf.setInt("mapreduce.client.progressmonitor.pollinterval", 50);
    conf.set("mapreduce.jobtracker.staging.root.dir", System.getProperty("java.io.tmpdir") + "/staging");
    return conf;
  }

  private static String copy(String input, String output) throws Exception {
    // Direct writing spares a rename, which S3 would do by copying.
    DistCpOptions options =
        new DistCpOptions.Builder(List.of(new Path(input)), new Path(output))
            .maxMaps(COPIERS)
            .withDirectWrite(true)
            .withSyncFolder(true)
            .withSkipCRC(true)
            .build();
    new DistCp(configuration(), options).execute();
    return "";
  }
}
