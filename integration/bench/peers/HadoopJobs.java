import java.io.IOException;
import java.util.List;
import java.util.StringTokenizer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;
import org.apache.hadoop.tools.DistCp;
import org.apache.hadoop.tools.DistCpOptions;

/** MapReduce jobs on Hadoop's local runner. The arguments are a job's name and then those of {@link Timed}. */
public final class HadoopJobs {
  private static final int CORES = Integer.getInteger("bench.cores");

  /** Copying mostly waits, so it gets more tasks than there are cores. */
  private static final int COPIERS = 4 * CORES;

  public static void main(String[] args) throws Exception {
    Timed.Job job =
        switch (args[0]) {
          case "wordcount" -> HadoopJobs::wordCount;
          case "distcp" -> HadoopJobs::copy;
          default -> throw new IllegalArgumentException("unknown job " + args[0]);
        };
    Timed.run(job, List.of(args).subList(1, args.length));
  }

  private static Configuration configuration(int tasks) {
    Configuration conf = new Configuration();
    conf.setInt("mapreduce.local.map.tasks.maximum", tasks);
    conf.setInt("mapreduce.local.reduce.tasks.maximum", tasks);
    conf.setInt("mapreduce.task.io.sort.mb", 512);
    // By default the client looks only every 5 s whether the job has ended.
    conf.setInt("mapreduce.client.completion.pollinterval", 50);
    conf.setInt("mapreduce.client.progressmonitor.pollinterval", 50);
    conf.set("mapreduce.jobtracker.staging.root.dir", System.getProperty("java.io.tmpdir") + "/staging");
    return conf;
  }

  public static final class Words extends Mapper<LongWritable, Text, Text, LongWritable> {
    private final Text word = new Text();
    private final LongWritable one = new LongWritable(1);

    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      for (StringTokenizer words = new StringTokenizer(line.toString()); words.hasMoreTokens(); ) {
        word.set(words.nextToken());
        context.write(word, one);
      }
    }
  }

  private static String wordCount(String input, String output) throws Exception {
    Job job = Job.getInstance(configuration(CORES));
    job.setMapperClass(Words.class);
    job.setCombinerClass(LongSumReducer.class);
    job.setReducerClass(LongSumReducer.class);
    job.setNumReduceTasks(CORES);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(LongWritable.class);
    FileInputFormat.addInputPath(job, new Path(input));
    FileOutputFormat.setOutputPath(job, new Path(output));
    if (!job.waitForCompletion(false)) {
      throw new IOException("the job failed");
    }
    return "";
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
    new DistCp(configuration(COPIERS), options).execute();
    return "";
  }
}
