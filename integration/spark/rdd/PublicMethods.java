import java.util.TreeSet;
import scala.reflect.api.JavaUniverse;
import scala.reflect.internal.Symbols;

/**
 * Prints the public members of the named classes of org.apache.spark.rdd, as lines of CLASS.NAME.
 *
 * <p>It asks Scala's reflection, since to Java's a private[spark] or protected member is public too.
 */
public final class PublicMethods {
  public static void main(String[] classes) {
    JavaUniverse universe = scala.reflect.runtime.package$.MODULE$.universe();
    scala.reflect.api.Mirror<?> mirror =
        (scala.reflect.api.Mirror<?>) universe.runtimeMirror(PublicMethods.class.getClassLoader());
    TreeSet<String> found = new TreeSet<>();
    for (String name : classes) {
      Symbols.Symbol type = (Symbols.Symbol) mirror.staticClass("org.apache.spark.rdd." + name);
      for (var members = type.info().decls().iterator(); members.hasNext(); ) {
        Symbols.Symbol member = members.next();
        if (member.isMethod() && member.isPublic() && !member.isConstructor() && !member.isSynthetic()) {
          found.add(name + "." + member.decodedName());
        }
      }
    }
    found.forEach(System.out::println);
  }
}
