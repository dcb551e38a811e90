import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/** Times a job in a warm JVM. */
final class Timed {
  interface Job {
    /** The input is a URL or a size. Returns the answer, or nothing if that is the output. */
    String run(String input, String output) throws Exception;
  }

  /** The arguments are RUNS INPUT OUTPUT, and then inputs to warm up on. Prints a line for each timed run. */
  static void run(Job job, List<String> args) throws Exception {
    String output = args.get(2);
    for (String input : args.subList(3, args.size())) {
      remove(output);
      job.run(input, output);
    }
    for (int run = 0; run < Integer.parseInt(args.get(0)); run++) {
      remove(output);
      // Spark drops the shuffles of earlier runs only once they are collected.
      System.gc();
      long start = System.nanoTime();
      String answer = job.run(args.get(1), output);
      System.out.println("seconds " + (System.nanoTime() - start) / 1e9 + " " + answer);
    }
  }

  private static void remove(String url) throws Exception {
    Path path = new Path(url);
    path.getFileSystem(new Configuration()).delete(path, true);
  }
}
