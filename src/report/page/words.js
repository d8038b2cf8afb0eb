const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
const listed = (items) => new Intl.ListFormat("en-GB").format(items);
