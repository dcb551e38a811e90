import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayDeque;
import java.util.HashSet;
import java.util.Set;
import java.util.SplittableRandom;

/**
 * Writes seeded text: 12 words a line, from a million words of 2 to 12 letters, Zipf distributed.
 *
 * <p>The arguments are FILE BYTES. The last line ends at or just past BYTES.
 */
public final class Text {
  private static final int WORDS = 1_000_000;
  private static final int WORDS_PER_LINE = 12;
  private static final int LINES_PER_BATCH = 64;

  /** Each word has this many bytes of the dictionary: its letters, and its length in the last. */
  private static final int SLOT = 16;

  private final SplittableRandom random = new SplittableRandom(1);
  private final byte[] dictionary = new byte[WORDS * SLOT];

  /** The alias method: a uniform draw of word i stands with chance keep[i], and otherwise becomes alias[i]. */
  private final float[] keep = new float[WORDS];

  private final int[] alias = new int[WORDS];

  public static void main(String[] args) throws IOException {
    Text text = new Text();
    text.spellWords();
    text.weighWords();
    try (OutputStream out = new FileOutputStream(args[0])) {
      text.write(out, Long.parseLong(args[1]));
    }
  }

  private void spellWords() {
    Set<String> taken = new HashSet<>();
    while (taken.size() < WORDS) {
      int start = taken.size() * SLOT;
      int length = random.nextInt(2, 13);
      for (int i = 0; i < length; i++) {
        dictionary[start + i] = (byte) random.nextInt('a', 'z' + 1);
      }
      dictionary[start + SLOT - 1] = (byte) length;
      taken.add(new String(dictionary, start, length));
    }
  }

  private void weighWords() {
    double harmonic = 0;
    for (int rank = 1; rank <= WORDS; rank++) {
      harmonic += 1.0 / rank;
    }
    double[] weight = new double[WORDS];
    ArrayDeque<Integer> light = new ArrayDeque<>();
    ArrayDeque<Integer> heavy = new ArrayDeque<>();
    for (int word = 0; word < WORDS; word++) {
      weight[word] = WORDS / harmonic / (word + 1);
      keep[word] = 1;
      (weight[word] < 1 ? light : heavy).push(word);
    }
    while (!light.isEmpty() && !heavy.isEmpty()) {
      int small = light.pop();
      int large = heavy.pop();
      keep[small] = (float) weight[small];
      alias[small] = large;
      weight[large] -= 1 - weight[small];
      (weight[large] < 1 ? light : heavy).push(large);
    }
  }

  private void write(OutputStream out, long bytes) throws IOException {
    int[] batch = new int[LINES_PER_BATCH * WORDS_PER_LINE];
    byte[] buffer = new byte[(1 << 20) + batch.length * SLOT];
    int used = 0;
    while (used < bytes) {
      // Drawing many words before copying any lets their cache misses overlap.
      for (int i = 0; i < batch.length; i++) {
        int word = random.nextInt(WORDS);
        batch[i] = random.nextFloat() < keep[word] ? word : alias[word];
      }
      for (int i = 0; i < batch.length && (used < bytes || i % WORDS_PER_LINE > 0); i++) {
        System.arraycopy(dictionary, batch[i] * SLOT, buffer, used, SLOT);
        used += buffer[used + SLOT - 1];
        buffer[used++] = (byte) ((i + 1) % WORDS_PER_LINE == 0 ? '\n' : ' ');
      }
      if (used >= 1 << 20 || used >= bytes) {
        out.write(buffer, 0, used);
        bytes -= used;
        used = 0;
      }
    }
  }
}
