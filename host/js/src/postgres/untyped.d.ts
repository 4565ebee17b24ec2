// Dependencies that ship no types.
declare module "postgres-bytea" {
  export default function decode(text: string): Buffer;
}
