import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.Path;

/** Prints the hosts of each block of a file, a block to a line. */
public class BlockHosts {
  public static void main(String[] arguments) throws Exception {
    Path file = new Path(arguments[0]);
    for (BlockLocation block : file.getFileSystem(new Configuration()).getFileBlockLocations(file, 0, Long.MAX_VALUE)) {
      System.out.println(String.join(",", block.getHosts()));
    }
  }
}
