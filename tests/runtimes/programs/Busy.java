import java.lang.management.ManagementFactory;

/** Busy MILLISECONDS: outer > middle > leaf. */
public class Busy {
	static long total;

	static int leaf(int n) {
		return n < 2 ? n : leaf(n - 1) + leaf(n - 2);
	}

	static void middle() {
		total += leaf(30);
	}

	static void outer(long milliseconds) {
		var threads = ManagementFactory.getThreadMXBean();
		long start = threads.getCurrentThreadCpuTime();

		System.out.println("ready");
		while (threads.getCurrentThreadCpuTime() - start < milliseconds * 1000000)
			middle();
	}

	public static void main(String[] arguments) {
		outer(Long.parseLong(arguments[0]));
	}
}
