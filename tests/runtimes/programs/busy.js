// busy.js MILLISECONDS: outer > middle > leaf, too large or too recursive to be inlined away.
function leaf(n) {
	return n < 2 ? n : leaf(n - 1) + leaf(n - 2);
}

function middle() {
	return leaf(27) + 1;
}

function outer(milliseconds) {
	const start = process.cpuUsage().user;

	while (process.cpuUsage().user - start < milliseconds * 1000)
		middle();
}

console.log("ready");
outer(Number(process.argv[2]));
